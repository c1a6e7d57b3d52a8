//! Why an input gets no answer: the cause, in the user's own names, and the place.

use std::fmt;

/// The one error that leaves the core. The HTTP layer turns it into a problem response, the command line prints it.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// Programs match on this, so it never changes.
    pub code: &'static str,
    pub message: String,
    pub place: Box<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The bytes are not what they should be: broken JSON, a truncated file.
    Unreadable,
    /// Past a stated limit on size.
    TooLarge,
    /// Readable, but wrong or impossible.
    Wrong,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// Of several files, the one that the rest is about.
    pub file: Option<String>,
    /// A JSON pointer into the request; empty for the whole of it.
    pub pointer: String,
    /// Within the SQL or file that `pointer` leads to.
    pub position: Option<Position>,
    /// The tasks concerned; for a cycle, in its order.
    pub tasks: Vec<String>,
    /// The nearest known name.
    pub suggestion: Option<String>,
}

/// A place in a text, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

impl Refusal {
    pub fn new(kind: RefusalKind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, message: message.into(), place: Box::default() }
    }

    pub fn unreadable(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(RefusalKind::Unreadable, code, message)
    }

    pub fn too_large(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(RefusalKind::TooLarge, code, message)
    }

    pub fn wrong(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(RefusalKind::Wrong, code, message)
    }

    /// Puts the pointer under a field or index. Callers add their part on the way out: `.within("sql").within(3)`.
    pub fn within(mut self, segment: impl fmt::Display) -> Self {
        let escaped = segment.to_string().replace('~', "~0").replace('/', "~1");
        self.place.pointer.insert_str(0, &format!("/{escaped}"));
        self
    }

    /// Sets the position, unless a more exact one is already known.
    pub fn at(mut self, position: impl Into<Option<Position>>) -> Self {
        self.place.position = self.place.position.or(position.into());
        self
    }

    pub fn in_file(mut self, name: &str) -> Self {
        self.place.file = Some(name.to_owned()).filter(|name| !name.is_empty());
        self
    }

    pub fn about_tasks(mut self, tasks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.place.tasks = tasks.into_iter().map(Into::into).collect();
        self
    }

    /// Adds "did you mean" if one of the `known` names is close to `name`.
    pub fn suggesting(mut self, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        if let Some(nearest) = nearest(name, known) {
            self.message.push_str(&format!("; did you mean `{nearest}`?"));
            self.place.suggestion = Some(nearest);
        }
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { file, pointer, position, .. } = &*self.place;
        if let Some(file) = file {
            write!(f, "{file}: ")?;
        }
        match (pointer.as_str(), position) {
            ("", None) => {}
            (_, None) => write!(f, "{pointer}: ")?,
            ("", Some(position)) => write!(f, "{position}: ")?,
            (_, Some(position)) => write!(f, "{pointer}, {position}: ")?,
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// The known name that the fewest edits, or a missing prefix or suffix, separate from `name`.
fn nearest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    // Edit distance is quadratic, and nobody mistypes a name this long.
    const LONGEST: usize = 128;
    if name.len() > LONGEST {
        return None;
    }
    let name = name.to_lowercase();
    let tolerated = name.chars().count().div_ceil(3);
    let close = known.into_iter().filter(|candidate| candidate.as_ref().len() <= LONGEST).filter_map(|candidate| {
        let lower = candidate.as_ref().to_lowercase();
        let edits = strsim::osa_distance(&name, &lower);
        let is_part = name.len().min(lower.len()) >= 3 && (lower.contains(&name) || name.contains(&lower));
        (edits <= tolerated || is_part).then(|| (edits, candidate.as_ref().to_owned()))
    });
    close.min().map(|(_, candidate)| candidate)
}
