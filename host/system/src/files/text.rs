//! Text for editing a file that is not all UTF-8, such as one with a Latin-1 comment. Each stray
//! byte is held as a character of Unicode's last private plane, and is written back as it was.

const FIRST_STAND_IN: u32 = 0x10_fd00;

fn stand_in(byte: &u8) -> char {
    char::from_u32(FIRST_STAND_IN + u32::from(*byte))
        .expect("the private plane has only characters")
}

fn byte_for(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST_STAND_IN)?.try_into().ok()
}

/// The text of these bytes, from which [`to_bytes`] makes exactly them again.
pub fn to_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match byte_for(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().map(stand_in));
    }
    text
}

/// The inverse of [`to_text`].
pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_for(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

#[test]
fn any_bytes_come_back_unchanged() {
    let pieces: [&[u8]; 6] =
        [b"a", b"\xe9", b"\xf4\x8f", "é".as_bytes(), "\u{10fde9}".as_bytes(), b"\x80"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let bytes = [(); 6].map(|()| pieces[random.usize(..pieces.len())]).concat();
        assert_eq!(to_bytes(&to_text(&bytes)), bytes);
    }
}
