//! The image, the bundle and the chart on a real node. It needs root, so plain `cargo test` leaves it out.

mod bundle;
mod certgen;
mod helm;
mod images;
mod node;
mod site;
mod values;
