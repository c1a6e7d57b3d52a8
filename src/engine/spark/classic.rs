//! The Spark SQL cost model of Xu et al., "Multi-platform analysis task flow scheduling optimization based on cost
//! model" (2021), section 2.2.1, with its formula numbers.
//!
//! It counts disk and network alone. A query is a SCAN of each table and a broadcast or shuffle join for each join;
//! whatever else it does is free.

use crate::cardinality::{self, Estimates};
use crate::cluster::Cluster;
use crate::logical::plan::{LogicalPlan, Node, Op};
use crate::types::units::{Bytes, Seconds};

/// Each node's own seconds, by id. `broadcast_side` says which input of a join Spark broadcasts, if any.
pub fn seconds(
    plan: &LogicalPlan,
    estimates: &Estimates,
    cluster: &Cluster,
    broadcast_side: &dyn Fn(&Node) -> Option<usize>,
) -> Vec<Seconds> {
    let mut query = Composition {
        formulas: Formulas(cluster),
        estimates,
        broadcast_side,
        seconds: vec![Seconds::ZERO; plan.node_count],
    };
    for tree in plan.trees() {
        query.task(tree, true);
    }
    query.seconds
}

struct Composition<'a> {
    formulas: Formulas<'a>,
    estimates: &'a Estimates,
    broadcast_side: &'a dyn Fn(&Node) -> Option<usize>,
    seconds: Vec<Seconds>,
}

impl Composition<'_> {
    /// Costs the SCAN or join that ends in `top`, and all beneath it. Returns the size that it hands on.
    fn task(&mut self, top: &Node, writes: bool) -> Bytes {
        let chain: Vec<&Node> =
            std::iter::successors(Some(top), |node| if let [input] = &node.inputs[..] { Some(input) } else { None })
                .collect();
        let bottom = chain[chain.len() - 1];
        let aggregates = chain.iter().any(|node| matches!(node.op, Op::Aggregate(_)));
        let output = self.estimates.of(top).bytes();
        match &bottom.op {
            Op::Scan(scan) => {
                let (rows, size) = cardinality::table_extent(&scan.table);
                let filtered =
                    chain.iter().rev().take_while(|node| matches!(node.op, Op::Scan(_) | Op::Filter(_))).last();
                let filtered = self.estimates.of(filtered.unwrap_or(&bottom));
                let kept =
                    project(filtered.width, cardinality::row_width(&scan.table)) * filtered.rows.0 / rows.0.max(1.0);
                self.seconds[bottom.id.0] = self.formulas.scan(size, if writes { kept } else { 0.0 }, aggregates);
                if aggregates {
                    output
                } else {
                    (size * kept * (self.estimates.of(top).rows.0 / filtered.rows.0.max(1.0))).max(Bytes::ZERO)
                }
            }
            Op::Join(_) => {
                let broadcast = (self.broadcast_side)(bottom);
                let sizes = [0, 1].map(|side| self.task(&bottom.inputs[side], broadcast.is_none()));
                let joined = self.estimates.of(bottom).bytes();
                self.seconds[bottom.id.0] = match broadcast {
                    Some(side) => self.formulas.broadcast(sizes[side]) + self.formulas.broadcast_join(joined),
                    None => self.formulas.shuffle_join(sizes[0] + sizes[1], joined),
                };
                output
            }
            _ => {
                for input in &bottom.inputs {
                    self.task(input, writes);
                }
                output
            }
        }
    }
}

/// (3): the share of a row's width that the selected columns have.
fn project(selected: Bytes, all: Bytes) -> f64 {
    if all > Bytes::ZERO { selected / all } else { 0.0 }
}

/// With the parameters of Table 1.
struct Formulas<'a>(&'a Cluster);

impl Formulas<'_> {
    fn cores_per_node(&self) -> f64 {
        self.0.cores_per_node.into()
    }

    /// B, and PartitionNum.
    fn buckets(&self) -> f64 {
        self.0.spark.shuffle_partitions.into()
    }

    /// (1).
    fn read(&self, size: Bytes) -> Seconds {
        size / self.0.disk_read.at(self.cores_per_node())
    }

    /// (2).
    fn write(&self, size: Bytes) -> Seconds {
        size / self.0.disk_write.at(self.cores_per_node())
    }

    /// (5) without aggregation, where reading and writing overlap; (6) with it, where they cannot.
    /// `written` is Project · Filter.
    fn scan(&self, table_size: Bytes, written: f64, aggregates: bool) -> Seconds {
        let partition = self.0.spark.max_partition_bytes;
        let partitions = table_size / partition; // (7)
        let (read, write) = (self.read(partition), self.write(partition * written)); // (4)
        (if aggregates { read + write } else { read.max(write) }) * (partitions / self.0.cores())
    }

    /// (8): to the driver, then to every core.
    fn broadcast(&self, size: Bytes) -> Seconds {
        size / self.0.network.at(self.cores_per_node()) + size * self.0.cores() / self.0.network.at(1.0)
    }

    /// (9).
    fn broadcast_join(&self, output: Bytes) -> Seconds {
        self.write(output / self.buckets()) * (self.buckets() / self.0.cores())
    }

    /// (10): one bucket, of which each node reads and sends its part.
    fn shuffle(&self, bucket: Bytes) -> Seconds {
        let part = bucket / f64::from(self.0.nodes);
        (part / self.0.disk_read.at(self.0.cores())).max(part / self.0.network.at(self.cores_per_node()))
    }

    /// (11).
    fn shuffle_join(&self, inputs: Bytes, output: Bytes) -> Seconds {
        (self.shuffle(inputs / self.buckets()) + self.write(output / self.buckets()))
            * (self.buckets() / self.0.cores())
    }
}
