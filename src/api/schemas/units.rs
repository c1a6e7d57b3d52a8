//! The schemas of quantities.

use std::borrow::Cow;

use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::types::units::{Bytes, BytesPerSecond, MAX_QUANTITY, Rows, Seconds};

/// What [`Bytes::parse`] reads.
const SIZE_PATTERN: &str = r"^ *\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *([kmgtpKMGTP]([iI]?[bB])?|[bB])? *$";

macro_rules! quantity {
    ($name:ident, $types:expr, $description:literal) => {
        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let schema = ObjectBuilder::new().schema_type(SchemaType::from_iter($types));
                let schema = schema.pattern($types.contains(&Type::String).then_some(SIZE_PATTERN));
                schema.minimum(Some(0)).maximum(Some(MAX_QUANTITY)).description(Some($description)).into()
            }
        }

        impl ToSchema for $name {
            fn name() -> Cow<'static, str> {
                stringify!($name).into()
            }
        }
    };
}

quantity!(
    Bytes,
    [Type::Number, Type::String],
    "Bytes, which are whole in an answer. A request may also spell them `\"10g\"` or `\"512 MiB\"`."
);
quantity!(BytesPerSecond, [Type::Number, Type::String], "Bytes a second. A request may also spell them `\"200m\"`.");
quantity!(Rows, [Type::Number], "A number of rows, which is whole in an answer.");
quantity!(Seconds, [Type::Number], "Seconds.");
