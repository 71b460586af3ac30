//! Python's seeded `random.Random`. Trees use it to spread jobs over minions, so it must pick
//! alike.

use num_bigint::BigUint;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

pub struct Seeded(Mt);

impl Seeded {
    pub fn from_number(seed: &BigUint) -> Seeded {
        Seeded(Mt::new_with_key(
            seed.to_u32_digits().into_iter().chain((seed.bits() == 0).then_some(0)),
        ))
    }

    pub fn from_text(seed: &[u8]) -> Seeded {
        let stretched = [seed, &Sha512::digest(seed)].concat();
        Seeded::from_number(&BigUint::from_bytes_be(&stretched))
    }

    /// `bound` must be above zero.
    pub fn below(&mut self, bound: u32) -> u32 {
        loop {
            let number = self.0.next_u32() >> bound.leading_zeros();
            if number < bound {
                return number;
            }
        }
    }

    /// The positions of `size` items out of `length`. Python picks few of many in another way.
    pub fn sample(&mut self, length: usize, size: usize) -> Vec<usize> {
        let power_of_four = (0..).map(|power| 4usize.pow(power)).find(|room| *room >= 3 * size);
        if length <= 21 + power_of_four.filter(|_| size > 5).unwrap_or(0) {
            let mut pool: Vec<usize> = (0..length).collect();
            return (0..size)
                .map(|_| pool.swap_remove(self.below(pool.len() as u32) as usize))
                .collect();
        }
        let mut picked = indexmap::IndexSet::<_, foldhash::fast::FixedState>::default();
        while picked.len() < size {
            picked.insert(self.below(length as u32) as usize);
        }
        picked.into_iter().collect()
    }
}
