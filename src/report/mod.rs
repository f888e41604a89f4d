//! What a run found and did, as text and as JSON.

mod change;
mod format;
mod json;
mod run;
mod scan;
mod table;

pub use change::{Change, ChangeKind};
pub use format::Format;
pub use run::Report;
pub use scan::{Health, ScanReport, ScanWarning, Verdict};

impl Report {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => table::render(self),
            Format::Json => json::render(self),
        }
    }
}
