//! The hash functions that Salt's `hash_type` can name.

use std::io::{self, BufRead};

use sha2::Digest;

/// A hash function, with Salt's name for it.
#[derive(Clone, Copy)]
pub struct Algorithm {
    pub name: &'static str,
    /// How many hexadecimal digits a digest has, which tells the algorithms apart.
    pub digits: usize,
    compute: fn(&mut dyn BufRead) -> io::Result<String>,
}

impl Algorithm {
    pub const MD5: Algorithm = Algorithm::of::<md5::Md5>("md5", 32);
    pub const SHA256: Algorithm = Algorithm::of::<sha2::Sha256>("sha256", 64);

    pub const ALL: [Algorithm; 6] = [
        Algorithm::MD5,
        Algorithm::of::<sha1::Sha1>("sha1", 40),
        Algorithm::of::<sha2::Sha224>("sha224", 56),
        Algorithm::SHA256,
        Algorithm::of::<sha2::Sha384>("sha384", 96),
        Algorithm::of::<sha2::Sha512>("sha512", 128),
    ];

    const fn of<D: Digest>(name: &'static str, digits: usize) -> Algorithm {
        Algorithm { name, digits, compute: compute::<D> }
    }

    /// The digest of all that `reader` gives, in hexadecimal.
    pub fn digest(self, mut reader: impl BufRead) -> io::Result<String> {
        (self.compute)(&mut reader)
    }
}

fn compute<D: Digest>(reader: &mut dyn BufRead) -> io::Result<String> {
    let mut hasher = D::new();
    while let block @ [_, ..] = reader.fill_buf()? {
        hasher.update(block);
        let length = block.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}
