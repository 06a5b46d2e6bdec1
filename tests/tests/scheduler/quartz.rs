//! Generated cron expressions, beside the real Quartz library.

use std::process::Command;

use fastrand::Rng;
use rhumb_sdk::{Schedule, Timestamp};
use rhumb_tests::Output;

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/quartz/target");
const CASES: usize = 20_000;
const TIMES: usize = 6;
/// None has daylight saving time, around which Quartz loses fires.
const ZONES: [&str; 4] = ["UTC", "Asia/Shanghai", "Asia/Kathmandu", "America/Phoenix"];
const MONTHS: &str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC";
const WEEKDAYS: &str = "SUN MON TUE WED THU FRI SAT";
/// Quartz gives up 100 years from today.
const END: i64 = 4_000_000_000;

fn field(random: &mut Rng, least: u32, most: u32, names: &str) -> String {
    let member = |random: &mut Rng| {
        let [first, last, step] = [random.u32(least..=most), random.u32(least..=most), random.u32(1..=most)];
        let name = |value: u32| names.split_whitespace().nth((value - least) as usize);
        match (random.u8(..7), name(first).zip(name(last))) {
            (0, Some((first, _))) => first.to_lowercase(),
            (1, Some((first, last))) => format!("{first}-{last}"),
            (2, _) => format!("{first}-{last}"),
            (3, _) => format!("{first}/{step}"),
            (4, _) => format!("{first}-{last}/{step}"),
            (5, _) => format!("*/{step}"),
            _ => first.to_string(),
        }
    };
    match random.usize(..4) {
        0 => "*".to_owned(),
        members => Vec::from_iter((0..members).map(|_| member(random))).join(","),
    }
}

fn expression(random: &mut Rng) -> String {
    let days = match random.u8(..12) {
        0 => ("L".to_owned(), None),
        1 => ("LW".to_owned(), None),
        2 => (format!("L-{}", random.u8(1..=30)), None),
        3 => (format!("L-{}W", random.u8(1..=27)), None),
        4 => (format!("{}W", random.u8(1..=28)), None),
        5 => ("?".to_owned(), Some(format!("{}L", random.u8(1..=7)))),
        6 => ("?".to_owned(), Some(format!("{}#{}", random.u8(1..=7), random.u8(1..=5)))),
        7..=9 => ("?".to_owned(), Some(field(random, 1, 7, WEEKDAYS))),
        _ => (field(random, 1, 31, ""), None),
    };
    let (year, weekday) = (random.u32(2020..2040), days.1.unwrap_or("?".to_owned()));
    let years =
        [String::new(), String::new(), "*".to_owned(), year.to_string(), format!("{year}-2045"), format!("{year}/3")];
    // Single values make the times reach further days. With W, Quartz loses fires if a day has more than one.
    let is_single = days.0.contains('W');
    let mut time = |most| {
        if is_single || random.u8(..3) > 0 { random.u32(..=most).to_string() } else { field(random, 0, most, "") }
    };
    let clock = [time(59), time(59), time(23)].join(" ");
    format!("{clock} {} {} {weekday} {}", days.0, field(random, 1, 12, MONTHS), years[random.usize(..years.len())])
}

#[tokio::test]
#[ignore = "needs Java: scripts/test --all"]
async fn generated_expressions_fire_when_quartz_says() {
    let mut random = Rng::with_seed(9);
    let case = |number: usize| {
        let (text, zone) = (expression(&mut random), ZONES[number % ZONES.len()]);
        let from = Timestamp::from_second(random.i64(1_700_000_000..1_900_000_000)).unwrap();
        // Asked between a Sunday with W and its Monday, Quartz leaves that month out.
        let start = Schedule::cron(if text.contains('W') { "@monthly" } else { "* * * * * ?" }).unwrap();
        (text, zone, start.timezone(zone).unwrap().next_after(from).unwrap().as_second())
    };
    let cases = Vec::from_iter((0..CASES).map(case));
    let questions = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &questions,
        Vec::from_iter(cases.iter().map(|(text, zone, from)| format!("{text}|{zone}|{from}|{TIMES}"))).join("\n"),
    )
    .unwrap();
    let libraries = std::fs::read_to_string(format!("{BUILT}/class-path")).expect("what scripts/test --all builds");
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &format!("{}:{BUILT}/classes", libraries.trim()), "NextTimes"]);
    let answers = Output::of(java.stdin(questions.reopen().unwrap())).await.succeeded();
    assert_eq!(answers.lines().count(), CASES);

    let mut differences = Vec::new();
    for ((text, zone, from), answer) in cases.iter().zip(answers.lines()) {
        let (schedule, from) =
            (Schedule::cron(text).unwrap().timezone(zone).unwrap(), Timestamp::from_second(*from).unwrap());
        let ours = Vec::from_iter(schedule.times_after(from).take(TIMES).take_while(|time| time.as_second() < END));
        let seconds =
            answer.split_whitespace().map(|second| second.parse().unwrap_or(0)).take_while(|&second| second < END);
        let theirs = Vec::from_iter(seconds.map(|second| Timestamp::from_second(second).unwrap()));
        if ours != theirs {
            differences.push(format!("{text} in {zone} after {from}:\n  Rhumb  {ours:?}\n  Quartz {theirs:?}"));
        }
    }
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(40)].join("\n")
    );
}
