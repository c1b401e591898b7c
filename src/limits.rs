//! Defines the documented limits on size, depth and count. Exceeding one fails early, with an error that names it.

/// The largest flow, agents or input file, and the longest text that a template makes, in MiB.
pub const FILE_MIB: usize = 64;
/// How many values a JSON or YAML file may hold.
pub const FILE_VALUES: usize = 10_000_000;
/// The largest reply, command output or built-in's result, in MiB.
pub const OUTPUT_MIB: usize = 16;
/// [`OUTPUT_MIB`] in bytes.
pub const OUTPUT_BYTES: usize = OUTPUT_MIB << 20;
/// How deep nodes nest.
pub const NODE_DEPTH: usize = 128;
/// How many nodes `use` may bring into one flow.
pub const USED_NODES: usize = 1_000_000;
/// How many nodes a swarm may have: its hand-offs grow as the square of that.
pub const SWARM_NODES: usize = 256;
/// How deep the arrays and objects of a value nest.
pub const VALUE_DEPTH: usize = 256;
/// The most memory that one value may take, in MiB.
pub const VALUE_MIB: usize = 1024;
/// The longest expression, in bytes.
pub const EXPRESSION_BYTES: usize = 10_000;
/// The most steps of work that one expression may do; 64 bytes of data count as a step.
pub const EXPRESSION_STEPS: u64 = 8_000_000;
/// The largest count, such as `n` or `max_steps`.
pub const COUNT: u64 = 1_000_000;
/// How often an invalid structured reply goes back to the model.
pub const REPAIRS: usize = 2;
/// How many nodes an SVG or a PNG may show.
pub const PICTURE_NODES: usize = 2_000;
/// The total number of arrow segments in an SVG or a PNG. An arrow has one for each row of nodes that it enters.
pub const PICTURE_SEGMENTS: usize = 50_000;
/// The largest PNG, in millions of pixels.
pub const PICTURE_MEGAPIXELS: usize = 64;
/// The largest body of a request to `nestflow serve`, in MiB.
pub const BODY_MIB: usize = 8;

/// Runs `work` with room on the stack for the deepest input that these limits allow.
pub(crate) fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, work)
}
