//! The Count-Min sketch (Cormode and Muthukrishnan, 2005).

#[derive(Clone, Debug)]
pub struct CountMin {}
