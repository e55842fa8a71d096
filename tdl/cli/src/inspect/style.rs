//! Colour for answers, on a terminal only.

use std::io;

use clap::builder::styling::{AnsiColor, Style};

use crate::messages::has_colour;
use crate::source::Source;

/// Whether an answer is coloured.
#[derive(Clone, Copy)]
pub struct Paint(bool);

impl Paint {
    pub fn of(source: &Source) -> Self {
        Self(source.output.as_ref().is_none_or(|path| path.as_os_str() == "-") && has_colour(&io::stdout()))
    }

    pub fn strong(self, text: &str) -> String {
        self.apply(Style::new().bold(), text)
    }

    pub fn faint(self, text: &str) -> String {
        self.apply(Style::new().dimmed(), text)
    }

    pub fn heading(self, text: &str) -> String {
        self.apply(AnsiColor::Cyan.on_default().bold(), text)
    }

    pub fn removed(self, text: &str) -> String {
        self.apply(AnsiColor::Red.on_default(), text)
    }

    pub fn added(self, text: &str) -> String {
        self.apply(AnsiColor::Green.on_default(), text)
    }

    fn apply(self, style: Style, text: &str) -> String {
        if self.0 { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }
}
