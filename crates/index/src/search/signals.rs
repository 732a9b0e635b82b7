//! The evidence about a file, and what each piece is worth.
//!
//! The weights are fitted by the `retrieval` benchmark, which prints this table. Every signal lies between 0 and about 1.

use std::ops::{Index, IndexMut};

macro_rules! signals {
    ($($(#[$about:meta])* $name:ident = $weight:literal,)*) => {
        #[derive(Clone, Copy)]
        #[expect(dead_code, reason = "the readings of a query are set as one slice")]
        pub(super) enum Signal {
            $($(#[$about])* $name,)*
        }

        pub const SIGNALS: [&str; COUNT] = [$(stringify!($name)),*];
        pub const WEIGHTS: [f32; COUNT] = [$($weight),*];
        const COUNT: usize = [$($weight),*].len();
    };
}

signals! {
    /// BM25 of the file, for each reading of the query.
    File = 0.53,
    FileTitle = 1.86,
    FileProse = -0.34,
    FileNames = -0.47,
    /// BM25 of its best chunk, likewise.
    Chunk = 1.10,
    ChunkTitle = 0.56,
    ChunkProse = 1.67,
    ChunkNames = 0.53,
    /// Of its second best.
    SecondChunk = 1.15,
    /// How much of the first line is in its path, and how much of the whole.
    PathTitle = 0.71,
    PathWhole = 0.67,
    /// The first line holds its name.
    NameInTitle = 0.15,
    NameInQuery = -0.26,
    /// How much of its path the query holds.
    PathCovered = 2.31,
    /// The query gives its path, or its dotted module name.
    PathMentioned = 1.50,
    ModuleMentioned = -0.11,
    /// A traceback passes through it, and how near the innermost frame.
    Frame = 0.82,
    FrameDepth = 1.42,
    /// It defines names from anywhere in the query, from its prose, and from its first line.
    Defines = 0.07,
    DefinesProse = 0.07,
    DefinesTitle = 0.46,
    /// It defines both halves of an `A.b`.
    DefinesMember = 0.28,
    /// It defines the name that is all there is to the query.
    LookedUp = 2.56,
    Size = 0.01,
    /// It has a role that the query does not ask for.
    Test = -4.69,
    Peripheral = -3.25,
    /// It has the role that the query asks for.
    Asked = -3.26,
    ShortAsked = 3.43,
    NotCode = -1.24,
    /// It only gathers a folder's modules.
    Facade = -0.24,
    /// For a query of a few words, which says more through the path and less through any one chunk.
    ShortFile = -0.58,
    ShortChunk = -0.02,
    ShortName = -0.21,
    ShortSize = 1.53,
    /// Runs of the query's words stand in it, as in a quoted message or quoted code.
    Phrases = 0.55,
    /// Pairs of the first line's words do.
    TitlePhrases = 1.56,
    /// It uses names from the query's prose that few other leading files do.
    RareNames = 0.61,
    /// The first line, or the prose, spells out the name of something that it defines.
    DescribedByTitle = 0.91,
    DescribedByProse = 0.82,
    ShortDescribed = -1.26,
    /// Tests that match are named after it, or import it.
    TestedBy = 0.41,
    ImportedByTests = 0.61,
    /// Other leading files import it, or are imported by it.
    ImportedByLeaders = 0.94,
    ImportsLeaders = -0.03,
    /// Other leading files are in its folder.
    Neighbours = 0.63,
    ShortNeighbours = 1.91,
    /// How close its best chunk is in meaning. Always 0 without an embedding model.
    Meaning = 2.0,
}

/// In the order of [`SIGNALS`].
#[derive(Debug, Clone, Copy)]
pub struct Signals(pub [f32; COUNT]);

impl Signals {
    pub(super) const NONE: Self = Self([0.0; COUNT]);

    pub fn score(&self) -> f32 {
        self.0.iter().zip(WEIGHTS).map(|(signal, weight)| signal * weight).sum()
    }
}

impl Index<Signal> for Signals {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for Signals {
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.0[signal as usize]
    }
}
