//! Round trips under any split of the bytes, and no panic on any bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rhumb_wire::*;

/// Feeds `bytes` to an inbox in reads of at most `step` bytes.
fn receive(mut bytes: &[u8], step: usize) -> Vec<(Vec<u8>, u8)> {
    let (mut inbox, mut packets) = (Inbox::new(16), Vec::new());
    while !bytes.is_empty() {
        let spare = inbox.spare();
        let count = spare.len().min(step).min(bytes.len());
        spare[..count].copy_from_slice(&bytes[..count]);
        inbox.filled(count);
        bytes = &bytes[count..];
        while let Some((payload, sequence)) = inbox.take_packet() {
            packets.push((payload.to_vec(), sequence));
        }
    }
    packets
}

#[test]
fn packets_around_the_frame_limit_survive() {
    for length in [MAX_FRAME - 1, MAX_FRAME, MAX_FRAME + 1, 2 * MAX_FRAME + 7] {
        let mut payload = b"0123456".repeat(length / 7 + 1);
        payload.truncate(length);
        let mut outbox = Outbox::default();
        outbox.payload(&payload);
        outbox.payload(b"next");
        let last = (length / MAX_FRAME) as u8;
        assert!(receive(outbox.unsent(), 1 << 20) == [(payload, last), (b"next".to_vec(), last + 1)]);
    }
}

#[test]
fn a_result_set_reads_the_same_in_both_eof_styles() {
    for style in [EofStyle::Classic, EofStyle::Deprecated] {
        let done = Done { warnings: 3, status: StatusFlags::SERVER_STATUS_IN_TRANS, ..Done::default() };
        let mut end = Vec::new();
        done.put_end(style, &mut end);
        let mut reader = ReplyReader::new(style);
        assert_eq!(reader.read(&[1]), Ok(Part::Header(1)));
        assert_eq!(reader.read(b"\x03def"), Ok(Part::Column { definition: b"\x03def", is_last: true }));
        if style == EofStyle::Classic {
            assert_eq!(reader.read(&end), Ok(Part::Separator));
        }
        assert_eq!(reader.read(&[0]), Ok(Part::Row(&[0])), "an empty string is not an OK packet");
        assert_eq!(reader.read(&end), Ok(Part::End(done)));
    }
}

fn parameter() -> impl Strategy<Value = (u8, bool, Option<Vec<u8>>)> {
    let types = [column_type::TINY, column_type::LONG, column_type::DOUBLE, column_type::DATETIME, column_type::BLOB];
    (proptest::sample::select(types.to_vec()), any::<bool>(), proptest::option::of(vec(any::<u8>(), 8..300))).prop_map(
        |(code, unsigned, mut bytes)| {
            bytes.iter_mut().for_each(|bytes| bytes.truncate(column_type::fixed_width(code).unwrap_or(300)));
            (code, unsigned, bytes)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn packets_survive_any_split(payloads in vec(vec(any::<u8>(), 0..400), 0..8), step in 1..100usize) {
        let mut outbox = Outbox::default();
        payloads.iter().for_each(|payload| outbox.payload(payload));
        prop_assert_eq!(receive(outbox.unsent(), step), payloads.into_iter().zip(0..).collect::<Vec<_>>());
    }

    #[test]
    fn parameters_and_rows_survive(values in vec(parameter(), 1..20)) {
        let sent: Vec<_> = values
            .iter()
            .map(|(type_code, unsigned, bytes)| Parameter { type_code: *type_code, unsigned: *unsigned, bytes: bytes.as_deref() })
            .collect();
        let mut payload = Vec::new();
        put_execute(9, sent.iter().copied(), &mut payload);
        let mut bindings = Bindings::new(sent.len());
        prop_assert_eq!(&bindings.read(&payload[4..]).unwrap(), &sent);

        let types: Vec<u8> = sent.iter().map(|parameter| parameter.type_code).collect();
        let cells: Vec<_> = sent.iter().map(|parameter| parameter.bytes).collect();
        for protocol in [Protocol::Text, Protocol::Binary] {
            let mut row = Vec::new();
            put_row(protocol, &types, cells.iter().copied(), &mut row);
            let read: Result<Vec<_>, _> = Cells::new(protocol, &types, &row).unwrap().collect();
            prop_assert_eq!(&read.unwrap(), &cells);
        }
    }

    #[test]
    fn integers_keep_their_sign(value: i64) {
        let bytes = value.to_le_bytes();
        let read = |unsigned| Parameter { type_code: column_type::LONGLONG, unsigned, bytes: Some(&bytes) }.value();
        prop_assert_eq!(read(false), ParameterValue::Integer(value.into()));
        prop_assert_eq!(read(true), ParameterValue::Integer((value as u64).into()));
    }

    #[test]
    fn a_cut_login_is_refused_or_names_the_same_user(cut in 0..60usize, proof in vec(any::<u8>(), 0..33)) {
        let capabilities = Capabilities::CLIENT_PROTOCOL_41 | Capabilities::CLIENT_CONNECT_WITH_DB;
        let login = Login { capabilities, collation: 45, user: b"app", proof: &proof, database: b"shop", plugin: b"" };
        let mut payload = Vec::new();
        login.put(&mut payload);
        prop_assert_eq!(Login::read(&payload), Ok(login));
        payload.truncate(cut);
        prop_assert!(Login::read(&payload).map_or(true, |read| read.user == b"app" && read.proof == proof));
    }

    #[test]
    fn noise_is_read_within_its_bounds(noise in vec(any::<u8>(), 0..80), count in 0..12usize) {
        let _ = (Command::read(&noise), Greeting::read(&noise), Login::read(&noise), Column::read(&noise));
        let _ = (ReplyReader::new(EofStyle::Deprecated).read(&noise), PrepareOk::read(&noise));
        if let Ok(parameters) = Bindings::new(count).read(&noise) {
            prop_assert_eq!(parameters.iter().map(Parameter::value).count(), count);
        }
    }
}
