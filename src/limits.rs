//! The stated limits. Past one, the answer is a quick error that names it.

/// The largest flow, agents or input file, in MiB.
pub const FILE_MIB: usize = 64;
/// The largest reply, command output or built-in's result, in MiB.
pub const OUTPUT_MIB: usize = 16;
/// [`OUTPUT_MIB`] in bytes.
pub const OUTPUT_BYTES: usize = OUTPUT_MIB << 20;
/// How deep nodes nest.
pub const NODE_DEPTH: usize = 128;
/// How deep the arrays and objects of a value nest.
pub const VALUE_DEPTH: usize = 512;
