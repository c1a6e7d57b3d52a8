//! What a write expects to find: HTTP's `If-Match` and `If-None-Match`, and the service's own compare-and-swap.

/// The default expects nothing. The store checks it in the transaction of the write.
#[derive(Clone, Debug, Default)]
pub struct Precondition {
    pub one_of: Option<Versions>,
    pub none_of: Option<Versions>,
}

#[derive(Clone, Debug)]
pub enum Versions {
    Any,
    Listed(Vec<String>),
}

/// A stored thing, and the version that a [`Precondition`] names it by.
pub struct Versioned<T> {
    pub value: T,
    pub version: String,
}

impl Precondition {
    /// Expects exactly what was read: this version, or nothing stored.
    pub fn unchanged(version: Option<&str>) -> Self {
        match version {
            Some(version) => Self { one_of: Some(Versions::Listed(vec![version.to_owned()])), none_of: None },
            None => Self { one_of: None, none_of: Some(Versions::Any) },
        }
    }

    /// `stored` is `None` if nothing is stored.
    pub fn holds(&self, stored: Option<&str>) -> bool {
        let include = |versions: &Versions| match versions {
            Versions::Any => stored.is_some(),
            Versions::Listed(listed) => listed.iter().any(|version| Some(version.as_str()) == stored),
        };
        self.one_of.as_ref().is_none_or(include) && !self.none_of.as_ref().is_some_and(include)
    }
}

impl<T> Versioned<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Versioned<U> {
        Versioned { value: change(self.value), version: self.version }
    }
}
