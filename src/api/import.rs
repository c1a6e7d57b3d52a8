//! What an import answers.
