//! Where a command's result goes.

use std::io::{ErrorKind, Write};

use super::logging::LogFormat;
use crate::error::{Error, Result};

use crate::text::{plain, shorten};

const TERMINATION_LOG: &str = "/dev/termination-log";
const MAX_TERMINATION_MESSAGE: usize = 4096;

/// A reader that has gone away, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(|error| Error::new(error).context("cannot write to stdout")),
    }
}

/// The cause, and then the remedy on a line of its own. A JSON log keeps both in one message.
pub fn fail(error: &Error, format: LogFormat) {
    match (&error.hint, format) {
        (Some(hint), LogFormat::Text) => {
            tracing::error!("{}", plain(&error.cause));
            let _ = writeln!(std::io::stderr(), "hint: {}", plain(hint));
        }
        _ => tracing::error!("{}", plain(error)),
    }
    leave_termination_message(&plain(error));
}

/// The kubelet makes this file. Anywhere else it does not exist, and is not created.
pub fn leave_termination_message(message: &str) {
    if let Ok(mut file) = std::fs::File::options().write(true).truncate(true).open(TERMINATION_LOG) {
        let _ = file.write_all(shorten(message, MAX_TERMINATION_MESSAGE).as_bytes());
    }
}
