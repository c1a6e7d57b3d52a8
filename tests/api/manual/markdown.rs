//! What the tests need of a page of Markdown: its fenced blocks, its links, and the anchors of its headings.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fmt, fs};

use regex::Regex;

use crate::harness::project_file;

/// A code span is matched too, so that nothing inside one is taken for a link.
static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`[^`]*`|\]\(([^)\s]+)\)").unwrap());

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

/// It prints as its place, such as `README.md:9`.
pub struct Block {
    /// What follows the opening backticks.
    pub fence: String,
    pub text: String,
    place: String,
}

impl fmt::Display for Block {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.place)
    }
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let mut page = Self { path: path.as_ref().to_owned(), ..Self::default() };
        let text = fs::read_to_string(project_file("").join(path)).unwrap();
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            if let Some(fence) = line.trim_start().strip_prefix("```") {
                let inside = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
                let text = inside.flat_map(|(line, _)| [line, "\n"]).collect();
                let place = format!("{}:{number}", page.path.display());
                page.blocks.push(Block { fence: fence.to_owned(), text, place });
            } else if line.starts_with('#') {
                page.anchors.push(anchor(line.trim_start_matches('#').trim()));
            } else {
                page.links.extend(LINK.captures_iter(line).filter_map(|found| Some(found.get(1)?.as_str().to_owned())));
            }
        }
        page
    }
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(|sign: char| !sign.is_alphanumeric() && !"-_".contains(sign), "")
}
