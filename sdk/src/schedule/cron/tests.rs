use super::*;

/// Each line has an expression, a zone, a start, and the times that follow in turn.
#[track_caller]
fn assert_fires(cases: &str) {
    for case in cases.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()) {
        let (cron, zone) = (case[0].parse::<Cron>().unwrap(), TimeZone::get(case[1]).unwrap());
        for pair in case[2..].windows(2) {
            let expected = (pair[1] != "none").then(|| pair[1].parse().unwrap());
            assert_eq!(cron.next_after(pair[0].parse().unwrap(), &zone), expected, "{} after {}", case[0], pair[0]);
        }
    }
}

#[test]
fn quartz_expressions_fire_when_quartz_does() {
    assert_fires(
        "0 15 10 * * ? 2005 | US/Eastern | 2005-05-31T10:15:00-04:00 | 2005-06-01T10:15:00-04:00
        0 15 10 * * ? 2005 | US/Eastern | 2005-12-31T10:15:00-05:00 | none
        0 15 10 L 2 ? 2004 | UTC | 2004-01-01T00:00:00Z | 2004-02-29T10:15:00Z
        0 15 10 L-2 * ? 2010 | UTC | 2010-10-01T00:00:00Z | 2010-10-29T10:15:00Z
        0 15 10 L-5W * ? 2010 | UTC | 2010-09-01T00:00:00Z | 2010-09-24T10:15:00Z
        0 15 10 2W,16 * ? 2010 | UTC | 2010-09-30T00:00:00Z | 2010-10-01T10:15:00Z
        0 0 0 1W * ? | UTC | 2026-01-01T00:00:00Z | 2026-02-02T00:00:00Z
        0 0 0 1W * ? | UTC | 2026-07-01T00:00:00Z | 2026-08-03T00:00:00Z
        59 59 23 L * ? | UTC | 2026-01-31T23:59:59Z | 2026-02-28T23:59:59Z
        0 15 10 ? * 6L | Asia/Shanghai | 2026-01-01T00:00:00+08:00 | 2026-01-30T10:15:00+08:00
        0 15 10 ? * 6#3 | Asia/Shanghai | 2026-01-01T00:00:00+08:00 | 2026-01-16T10:15:00+08:00
        0 0 0 ? * 4#5 | UTC | 2026-01-01T00:00:00Z | 2026-04-29T00:00:00Z
        0 0 12 LW * ? | UTC | 2026-01-01T00:00:00Z | 2026-01-30T12:00:00Z
        5/15 * * * * ? | UTC | 2026-01-01T00:00:50Z | 2026-01-01T00:01:05Z
        0 0 22-2 * * ? | UTC | 2026-01-01T23:00:00Z | 2026-01-02T00:00:00Z
        0 0 12 ? * 1 | UTC | 2026-01-01T00:00:00Z | 2026-01-04T12:00:00Z
        0 0 12 ? * L | UTC | 2026-01-01T00:00:00Z | 2026-01-03T12:00:00Z
        0 0/30 * * * ? | Asia/Shanghai | 2026-01-01T09:59:59+08:00 | 2026-01-01T10:00:00+08:00
        0 0 10 * * ? | Asia/Urumqi | 2026-01-01T00:00:00Z | 2026-01-01T10:00:00+06:00",
    );
}

#[test]
fn a_time_that_the_zone_skips_or_repeats_fires_once() {
    assert_fires(
        "0 30 2 * * ? | America/New_York | 2026-03-07T02:30-05:00 | 2026-03-08T03:00-04:00 | 2026-03-09T02:30-04:00
        0 30 2 * * ? | America/New_York | 2026-03-08T01:59:59.5-05:00 | 2026-03-08T03:00-04:00
        0 0,30 2,3 * * ? | America/New_York | 2026-03-08T00:00-05:00 | 2026-03-08T03:00-04:00 | 2026-03-08T03:30-04:00
        0 30 1 * * ? | America/New_York | 2026-10-31T01:30-04:00 | 2026-11-01T01:30-04:00 | 2026-11-02T01:30-05:00
        0 30 1 * * ? | America/New_York | 2026-11-01T01:10-05:00 | 2026-11-02T01:30-05:00
        0 0 2 * * ? | America/New_York | 2026-11-01T00:00-04:00 | 2026-11-01T02:00-05:00
        0 0 0 * * ? | America/Santiago | 2026-09-05T00:00-04:00 | 2026-09-06T01:00-03:00 | 2026-09-07T00:00-03:00
        0 0 12 * * ? | Pacific/Apia | 2011-12-29T12:00-10:00 | 2011-12-31T00:00+14:00 | 2011-12-31T12:00+14:00",
    );
}

#[test]
fn an_expression_for_every_hour_keeps_its_pace() {
    assert_fires(
        "0 * * * * ? | Europe/Berlin | 2016-10-30T01:59+02:00 | 2016-10-30T02:00+02:00
        0 * * * * ? | Europe/Berlin | 2016-10-30T02:59+02:00 | 2016-10-30T02:00+01:00 | 2016-10-30T02:01+01:00
        30 * * * * | Europe/Berlin | 2026-03-29T01:00+01:00 | 2026-03-29T01:30+01:00 | 2026-03-29T03:30+02:00",
    );
}

#[test]
fn five_fields_are_read_as_in_a_crontab() {
    assert_fires(
        "0 12 * * 1 | UTC | 2026-01-01T00:00Z | 2026-01-05T12:00Z
        0 12 * * 5-7 | UTC | 2026-01-02T12:00Z | 2026-01-03T12:00Z | 2026-01-04T12:00Z | 2026-01-09T12:00Z
        0 0 13 * fri | UTC | 2026-01-08T00:00Z | 2026-01-09T00:00Z | 2026-01-13T00:00Z | 2026-01-16T00:00Z
        0 0 */2 * 0 | UTC | 2026-01-01T00:00Z | 2026-01-11T00:00Z
        \t*/20  3 * * * | UTC | 2026-01-01T03:20:00.5Z | 2026-01-01T03:40Z | 2026-01-02T03:00Z
        @weekly | UTC | 2026-01-01T00:00Z | 2026-01-04T00:00Z
        0 0 30 2 * | Europe/Berlin | 2026-01-01T00:00Z | none",
    );
}

#[test]
fn a_mistake_is_named_with_its_mend() {
    for (text, words) in [
        ("0 0 * * * *", "write `?` for just the other"),
        ("0 0 * 4 * *", "write `?` for just the other"),
        ("0 0 0 ? * ?", "write `?` for just the other"),
        ("0 43 9 ? * SAT,SUN,L", "cannot be in a list"),
        ("0 0 0 ? * 3#1,6#3", "cannot be in a list"),
        ("0/5 * * 32W 1 ?", "`32` is no day of the month"),
        ("0 0/120 8-18 ? * 2-6", "write one from 1 to 59"),
        ("0 0 0 ? * 0", "from 1 to 7, or a name such as SUN"),
        ("0 0 0 0/5 * ?", "`0` is no day of the month"),
        ("0 0 0 L-31 * ?", "count back 0 to 30"),
        ("0 0 0 ? * 2#6", "#1 to #5"),
        ("0 0 0 * * ? 2030-2028", "write 2028-2030"),
        ("0 12 * * ?", "start with the seconds"),
        ("0 1,,2 * * *", "`` is no hour"),
        ("* * * *", "has 4 fields"),
    ] {
        let error = text.parse::<Cron>().unwrap_err();
        assert!(error.contains(words) && error.contains("; "), "{text}: {error}");
    }
}

#[test]
fn any_text_is_refused_or_fires_later() {
    let (mut random, zone) = (fastrand::Rng::with_seed(9), TimeZone::get("Australia/Lord_Howe").unwrap());
    let pieces = ["*", "?", "0", "1", "7", "31", "99999", "L", "W", "#", "-", "/", ",", "MON", "é", " "];
    let mut fired = 0;
    for _ in 0..20_000 {
        let mut fields = ["0", "*/7", "2", "*", "*", "?", "*"].map(String::from);
        fields.swap(3, 3 + 2 * random.usize(..2));
        fields[random.usize(..7)] = (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let after = [Timestamp::MIN, Timestamp::MAX, Timestamp::from_second(random.i64(0..4_000_000_000)).unwrap()];
        let after = after[random.usize(..20).min(2)];
        if let Some(next) = fields.join(" ").parse::<Cron>().ok().and_then(|cron| cron.next_after(after, &zone)) {
            assert!(next > after, "{fields:?}");
            fired += 1;
        }
    }
    assert!(fired > 1000, "{fired}");
}
