//! The enums of the placement routes. Each has the same variants as the one in [`crate::storm`] that it converts to.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::storm;

/// Declares a wire enum with its conversions. They are exhaustive, so the two enums cannot drift apart.
macro_rules! wire_enum {
    ($(#[$attribute:meta])* $name:ident { $($variant:ident),+ }) => {
        #[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        $(#[$attribute])*
        pub enum $name {
            $($variant),+
        }

        impl From<$name> for storm::$name {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant),+
                }
            }
        }

        impl From<storm::$name> for $name {
            fn from(value: storm::$name) -> Self {
                match value {
                    $(storm::$name::$variant => Self::$variant),+
                }
            }
        }
    };
}

wire_enum! {
    /// `search` is the default, and the only one that pursues the objective and keeps every rule and limit. `even`,
    /// `isolation`, `multitenant` and `resource_aware` are Storm's own schedulers; the others are published ones.
    #[schema(as = PlacementStrategy)]
    Strategy {
        Search, Even, Isolation, Multitenant, ResourceAware, RStorm, SlotAware, StreamOrder, HeaviestPairs, Partition
    }
}

wire_enum! {
    /// `throughput`, the default, relieves the busiest executor, CPU or link, and then cuts latency. `traffic` is the
    /// bytes between nodes, then between racks, then between workers; it also breaks the ties of the others.
    #[schema(as = PlacementObjective)]
    Objective { Throughput, Traffic, Latency, Nodes, Energy, Balance, Recovery }
}

wire_enum! {
    /// `all` copies a tuple to every executor and `global` sends it to the first. `fields` and `direct` follow
    /// `task_shares`, and `partial_key` halves their skew. `local_or_shuffle` stays in the sender's worker if it can.
    Grouping { Shuffle, LocalOrShuffle, Fields, PartialKey, Direct, All, Global }
}

wire_enum! {
    /// `even`, the default, spreads a shuffle over all receivers. `load_aware` is Storm 2's default: it keeps to the
    /// narrowest of worker, node, rack and cluster whose receivers can carry the load.
    #[schema(as = ShuffleMode)]
    Shuffle { Even, LoadAware }
}

wire_enum! {
    /// A scope that executors can share.
    #[schema(as = RuleLevel)]
    Level { Worker, Node, Rack }
}

wire_enum! {
    /// `fewest_resources`, the default, just meets the rate and the limits. The others use all that the cluster has.
    #[schema(as = ScalingGoal)]
    Goal { FewestResources, MaxThroughput, MinLatency }
}

wire_enum! {
    /// What keeps a topology from its goal.
    Obstacle { Tasks, KeySkew, Grouping, SlowExecutor, MaxExecutors, Cluster, Latency, History }
}
