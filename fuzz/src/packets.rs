//! Any bytes from a client or a server, in any split.

use rhumb_wire::*;

pub fn packets(input: &[u8]) {
    let [step, count, bytes @ ..] = input else { return };
    let whole = cut(bytes, usize::MAX);
    assert!(whole == cut(bytes, usize::from(*step) + 1), "the split changed the packets");
    let mut readers = [EofStyle::Classic, EofStyle::Deprecated].map(ReplyReader::new);
    let mut bindings = Bindings::new((*count).into());
    for payload in whole.iter().map(Vec::as_slice).chain([bytes]) {
        from_client(payload, &mut bindings);
        from_server(payload, &mut readers, (*count).into());
    }

    let (mut compression, mut frames, mut content) = (Compression::default(), Inbox::new(16), Inbox::new(16));
    let mut packed = Vec::new();
    compression.pack(bytes, &mut packed);
    frames.push(&packed);
    assert!(compression.unpack(&mut frames, &mut content) == Ok(true) && content.unread() == bytes);
    frames.push(bytes);
    while compression.unpack(&mut frames, &mut content) == Ok(true) {}
}

fn cut(bytes: &[u8], step: usize) -> Vec<Vec<u8>> {
    let (mut inbox, mut packets) = (Inbox::new(16), Vec::new());
    for piece in bytes.chunks(step) {
        inbox.push(piece);
        while let Some((payload, _)) = inbox.take_packet() {
            packets.push(payload.to_vec());
        }
        inbox.rest(64);
    }
    packets
}

fn from_client(payload: &[u8], bindings: &mut Bindings) {
    TlsRequest::is(payload);
    for login in [Login::read(payload), Login::read_change(payload, Capabilities::all())].into_iter().flatten() {
        let plugin = Plugin::named(login.plugin).unwrap_or(Plugin::NativePassword);
        assert!(!Verifier::default().accepts(plugin, login.proof, &[0; NONCE_LENGTH]));
    }
    match Command::read(payload) {
        Ok(Command::LongData { parameter, data, .. }) => drop(bindings.add_long_data(parameter, data)),
        Ok(Command::Execute { arguments, .. }) => {
            if let Ok(parameters) = bindings.read(arguments) {
                parameters.iter().for_each(|parameter| _ = parameter.value());
                put_execute(1, parameters.iter().copied(), &mut Vec::new());
            }
            bindings.clear_long_data();
        }
        _ => {}
    }
}

/// A row starts with the types of its `columns`.
fn from_server(payload: &[u8], readers: &mut [ReplyReader], columns: usize) {
    let _ = (Greeting::read(payload), PrepareOk::read(payload), SqlError::read(payload));
    readers.iter_mut().for_each(|reader| drop(reader.read(payload)));
    if let Ok(column) = Column::read(payload) {
        let mut written = Vec::new();
        column.put(&mut written);
        assert_eq!(Column::read(&written), Ok(column));
    }
    let Some((types, row)) = payload.split_at_checked(columns) else { return };
    for protocol in [Protocol::Text, Protocol::Binary] {
        let cells = Cells::new(protocol, types, row).into_iter().flatten();
        assert!(cells.take_while(Result::is_ok).count() <= columns);
    }
}
