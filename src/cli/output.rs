//! Where a command's result goes.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};

use crate::text::{plain, shorten};

const TERMINATION_LOG: &str = "/dev/termination-log";
const MAX_TERMINATION_MESSAGE: usize = 4096;

/// A reader that has gone away, as `head` does, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

pub fn fail(message: &str) {
    let message = plain(message);
    tracing::error!("{message}");
    leave_termination_message(&message);
}

/// The kubelet makes this file. Anywhere else it does not exist, and is not created.
pub fn leave_termination_message(message: &str) {
    if let Ok(mut file) = std::fs::File::options().write(true).truncate(true).open(TERMINATION_LOG) {
        let _ = file.write_all(shorten(message, MAX_TERMINATION_MESSAGE).as_bytes());
    }
}
