//! The types that every layer shares.

pub mod cancel;
mod data_type;
pub mod finding;
pub mod limits;
mod literal;
pub mod refusal;
mod type_name;
pub mod units;
mod value;

pub use data_type::{DataType, Field};
pub use literal::{days, digits, time_of_day, whole};
pub use type_name::{DEEPEST_TYPE, MAX_DECIMAL_DIGITS};
pub use value::{MICROS_PER_DAY, Value};
