//! YAML 1.1 as Salt reads and writes it.
//!
//! Salt bends the standard: dates stay text, `0644` is the decimal 644, and a key that appears
//! twice in a map is an error.

mod dump;
mod load;
mod scalar;
mod simple;

pub use dump::{DumpError, Node, Quote, Style, dump, dump_node, quote};
pub use load::{Bounds, LoadError, Observer, load, load_by_id, load_observed, load_unbent};
pub use scalar::plain_value;
