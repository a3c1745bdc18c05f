//! The list of scenarios.

use core::fmt;
use core::str::FromStr;

use rocscope_core::{Error, ErrorKind};

macro_rules! scenarios {
    ($($variant:ident $name:literal $description:literal,)*) => {
        /// A pattern of GPU use. [`Workload`](super::Workload) seeds and scales it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Scenario {
            $(#[doc = $description] $variant,)*
        }

        impl Scenario {
            /// Every scenario.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the name that [`FromStr`] takes.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Returns a description in one sentence.
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$variant => $description,)*
                }
            }
        }
    };
}

scenarios! {
    FirstTouch "first-touch" "A GPU faults in a large buffer, 2 MiB at a time.",
    Prefetch "prefetch" "A healthy program prefetches its buffers before it uses them.",
    PingPong "ping-pong" "A CPU and a GPU take turns with the same pages.",
    Oversubscription "oversubscription" "A working set that does not fit in GPU memory is evicted and faulted in again.",
    EvictionStorm "eviction-storm" "Four processes on one GPU keep having their queues stopped.",
    Kernels "kernels" "A training loop whose kernels are held up by faults and evictions.",
    Mixed "mixed" "Every kind of event, with failed migrations and starts that have no end.",
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scenario {
    type Err = Error;

    /// Ignores letter case and the separators between words.
    fn from_str(name: &str) -> Result<Self, Error> {
        fn normalize_name(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase())
        }
        let known = Self::ALL.iter().find(|scenario| normalize_name(scenario.name()).eq(normalize_name(name)));
        known
            .copied()
            .ok_or_else(|| Error::new(ErrorKind::InvalidArgument, "no scenario has this name").with_name(name))
    }
}
