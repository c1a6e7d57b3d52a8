/** Where the nodes and edges of a graph go, from left to right. It may have cycles while it is being edited. */

import { Graph, layout } from "@dagrejs/dagre";
import { largest, sum } from "../lib/format";

export const NODE = { width: 184, height: 56 };
const GAP = { x: 52, y: 22 };
/** Dagre's time grows steeply with the nodes, plus one for each column that an edge crosses. */
const DAGRE_BUDGET = 700;

export interface Point {
  x: number;
  y: number;
}

/** The numbers of two nodes. */
export type Pair = [from: number, to: number];

export interface Layout {
  width: number;
  height: number;
  /** By node, its top left corner. */
  corners: Point[];
  /** By edge. */
  curves: { path: string; middle: Point }[];
}

type Arrangement = { corners: Point[]; bends: Point[][] };

const ORIGIN = { x: 0, y: 0 };

export function layOut(nodes: number, edges: Pair[]): Layout {
  const depths = depthsOf(nodes, edges);
  const crossed = sum(edges.map(([from, to]) => Math.abs((depths[to] ?? 0) - (depths[from] ?? 0))));
  const { corners, bends } = nodes + crossed <= DAGRE_BUDGET ? byDagre(nodes, edges) : inColumns(depths, edges);
  const side = (node: number, dx: number) => {
    const { x, y } = corners[node] ?? ORIGIN;
    return { x: x + dx, y: y + NODE.height / 2 };
  };
  return {
    width: largest(corners.map(({ x }) => x + NODE.width)),
    height: largest([...corners.map(({ y }) => y + NODE.height), ...bends.flat().map(({ y }) => y)]),
    corners,
    curves: edges.map(([from, to], edge) => curve([side(from, NODE.width), ...(bends[edge] ?? []), side(to, -2)])),
  };
}

/** Level at each of the points. */
export function curve(points: Point[]): { path: string; middle: Point } {
  const pieces = points.map(({ x, y }, index) => {
    const last = points[index - 1];
    if (!last) return `M${x},${y}`;
    const pull = Math.min(Math.abs(x - last.x) / 2, 4 * GAP.x);
    return `C${last.x + pull},${last.y} ${x - pull},${y} ${x},${y}`;
  });
  const [a = ORIGIN, b = ORIGIN] = points.slice(points.length / 2 - 1);
  return { path: pieces.join(""), middle: { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 } };
}

function byDagre(nodes: number, edges: Pair[]): Arrangement {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.x, nodesep: GAP.y, edgesep: 14 });
  const boxes = Array.from({ length: nodes }, () => ({ ...NODE, ...ORIGIN }));
  const lines = edges.map((): { points?: Point[] } => ({}));
  boxes.forEach((box, node) => graph.setNode(`n${node}`, box));
  edges.forEach(([from, to], edge) => graph.setEdge(`n${from}`, `n${to}`, lines[edge]));
  layout(graph);
  // Every second inner point lies in a column of nodes, which the edge then crosses level.
  const across = ({ x, y }: Point) => [-1, 1].map((side) => ({ x: x + (side * NODE.width) / 2, y }));
  return {
    corners: boxes.map(({ x, y }) => ({ x: x - NODE.width / 2, y: y - NODE.height / 2 })),
    bends: lines.map(({ points = [] }) =>
      points.slice(1, -1).flatMap((point, index) => (index % 2 ? across(point) : [])),
    ),
  };
}

/** In linear time: a column for each depth, sorted by where the parents are, and folded where it is too tall. */
function inColumns(depths: number[], edges: Pair[]): Arrangement {
  const parents = Map.groupBy(edges, ([, to]) => to);
  const layers = [...Map.groupBy(depths.keys(), (node) => depths[node] ?? 0)].sort(([a], [b]) => a - b);
  const rows = Math.ceil(1.5 * Math.sqrt(depths.length));
  const tallest = Math.min(rows, largest(layers.map(([, layer]) => layer.length)));
  const corners = depths.map(() => ORIGIN);
  const pull = (node: number) => {
    const heights = parents.get(node)?.map(([from]) => corners[from]?.y ?? 0) ?? [0];
    return sum(heights) / heights.length;
  };
  let x = 0;
  for (const [, layer] of layers) {
    const columns = Math.ceil(layer.length / rows);
    const top = (tallest - Math.ceil(layer.length / columns)) / 2;
    const sorted = layer.map((node) => ({ node, pull: pull(node) })).sort((a, b) => a.pull - b.pull);
    sorted.forEach(({ node }, index) => {
      const y = (top + Math.floor(index / columns)) * (NODE.height + GAP.y);
      corners[node] = { x: x + (index % columns) * (NODE.width + GAP.y), y };
    });
    x += columns * (NODE.width + GAP.y) + 2 * GAP.x;
  }
  return { corners, bends: [] };
}

/** The longest path to each node. A cycle and what follows it keep the depth that they had reached. */
function depthsOf(nodes: number, edges: Pair[]): number[] {
  const children = Map.groupBy(edges, ([from]) => from);
  const depths = Array<number>(nodes).fill(0);
  const waiting = Array<number>(nodes).fill(0);
  for (const [, to] of edges) waiting[to] = (waiting[to] ?? 0) + 1;
  const ready = [...waiting.keys()].filter((node) => waiting[node] === 0);
  for (const node of ready) {
    for (const [, child] of children.get(node) ?? []) {
      depths[child] = Math.max(depths[child] ?? 0, (depths[node] ?? 0) + 1);
      if ((waiting[child] = (waiting[child] ?? 0) - 1) === 0) ready.push(child);
    }
  }
  return depths;
}
