//! The decoders that read what any peer of a master sends.

use hostctl_wire::frames::Decoder;
use hostctl_wire::msgpack::{MAX_CLEAR_VALUES, pack, unpack};
use hostctl_wire::{Envelope, PublicKey, Result, SymmetricKey};

const LIMIT: usize = 512;
/// More than the head of any frame or value.
const SLACK: usize = 16;

/// The messages in a stream that arrives `step` bytes at a time, and whether it was refused.
fn cut<T>(
    stream: &[u8],
    step: usize,
    take: fn(&mut Decoder) -> Result<Option<T>>,
) -> (Vec<T>, bool) {
    let (mut decoder, mut all) = (Decoder::new(LIMIT), Vec::new());
    for bytes in stream.chunks(step) {
        decoder.push(bytes);
        loop {
            match take(&mut decoder) {
                Ok(Some(message)) => all.push(message),
                Ok(None) => break,
                Err(_) => return (all, true),
            }
        }
        // A frame that is not a message's last has a limit of its own, of 1 KiB.
        assert!(decoder.waiting().len() <= LIMIT.max(1024) + SLACK);
    }
    (all, false)
}

/// How a stream is split into reads must not change what is found in it.
pub fn frames(input: &[u8]) {
    let Some((step, stream)) = input.split_first() else { return };
    let step = usize::from(*step) + 1;
    assert_eq!(cut(stream, step, Decoder::message), cut(stream, usize::MAX, Decoder::message));
    let (values, is_refused) = cut(stream, step, Decoder::packed);
    assert!(values.iter().all(|value| value.len() <= LIMIT));
    assert_eq!((values, is_refused), cut(stream, usize::MAX, Decoder::packed));
}

/// What unpacks must be one value to the scanner too, and must survive packing and sealing.
pub fn messages(input: &[u8]) {
    let key = SymmetricKey::derive(b"secret", "fuzzing");
    assert!(key.open("", input).is_err());
    let Ok(value) = unpack(input, MAX_CLEAR_VALUES) else { return };
    assert_eq!(
        cut(input, usize::MAX, Decoder::packed).0.concat(),
        if input.len() > LIMIT { &[] } else { input }
    );
    assert_eq!(pack(&key.open("nonce", &key.seal("nonce", &value)).unwrap()), pack(&value));
    if let Ok(Envelope::SignIn(request)) = Envelope::read(&value) {
        _ = PublicKey::from_pem(&request.key);
    }
}
