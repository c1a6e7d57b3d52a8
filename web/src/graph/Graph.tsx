import { Maximize, Minus, Plus, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { IconButton } from "../ui/controls";
import { curve, layOut, NODE, type Pair, type Point } from "./layout";
import { useViewport } from "./useViewport";

export interface GraphNode {
  id: string;
  colour: string;
  /** Its place in the order. */
  rank?: number;
  detail: string;
  icons?: ComponentChildren;
  look?: "faint" | "active" | "faulty";
}

export interface GraphEdge {
  from: string;
  to: string;
  /** It only orders the two, and carries nothing. */
  dashed?: boolean;
  removable?: boolean;
}

export interface GraphEdits {
  link: (from: string, to: string) => void;
  unlink: (from: string, to: string) => void;
  remove: (id: string) => void;
}

interface Props {
  label: string;
  nodes: GraphNode[];
  edges: GraphEdge[];
  selected?: string;
  onSelect: (id: string | undefined) => void;
  edits?: GraphEdits;
}

/** Of more nodes than this, only those in sight are drawn; and if those are too many, only as coloured boxes. */
const MOST_CARDS = 300;
/** The scale below which a node shows only its colour. */
const FAR = 0.3;

const at = ({ x, y }: Point) => ({ translate: `${x}px ${y}px` });

/** The layout depends on the shape alone, so it stays while names and figures change. */
function useLayout(nodes: GraphNode[], edges: GraphEdge[]) {
  const { links, shape } = useMemo(() => {
    const numbers = new Map(nodes.map(({ id }, number) => [id, number]));
    const distinct = new Map<string, GraphEdge & { pair: Pair }>();
    for (const edge of edges) {
      const [from, to] = [numbers.get(edge.from), numbers.get(edge.to)];
      if (from === undefined || to === undefined || from === to || distinct.has(`[${from},${to}]`)) continue;
      distinct.set(`[${from},${to}]`, { ...edge, pair: [from, to] });
    }
    return { links: [...distinct.values()], shape: `[${[...distinct.keys()].join()}]` };
  }, [nodes, edges]);
  return { links, layout: useMemo(() => layOut(nodes.length, JSON.parse(shape) as Pair[]), [nodes.length, shape]) };
}

export function Graph({ label, nodes, edges, selected, onSelect, edits }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const { links, layout } = useLayout(nodes, edges);
  const chosen = nodes.findIndex(({ id }) => id === selected);
  const viewport = useViewport(frame, layout, layout.corners[chosen]);
  const [drag, setDrag] = useState<{ from: string; start: Point; end: Point }>();

  const placed = nodes.map((node, number) => ({ node, number, corner: layout.corners[number] ?? { x: 0, y: 0 } }));
  const inSight = placed.filter(
    ({ number, corner }) => nodes.length <= MOST_CARDS || number === chosen || viewport.shows(corner),
  );
  const isOverview = inSight.length > MOST_CARDS;
  const cards = isOverview ? inSight.filter(({ number }) => number === chosen) : inSight;
  const tabStop = chosen >= 0 ? chosen : cards[0]?.number;
  const seen = new Set(inSight.map(({ number }) => number));
  const lines = links
    .map((link, number) => ({ ...link, ...(layout.curves[number] ?? curve([])), isLit: link.pair.includes(chosen) }))
    .filter(({ pair }) => pair.some((end) => seen.has(end)));
  const lit = lines.filter(({ isLit }) => isLit);

  const movesByKey = useRef(false);
  useLayoutEffect(() => {
    if (movesByKey.current) frame.current?.querySelector<HTMLElement>(".node[tabindex='0']")?.focus();
    movesByKey.current = false;
  });
  const onKey = (event: KeyboardEvent, { node, number, corner }: (typeof placed)[number]) => {
    const column = placed.filter((other) => other.corner.x === corner.x).sort((a, b) => a.corner.y - b.corner.y);
    const row = column.findIndex((other) => other.number === number);
    const target = {
      ArrowLeft: links.find(({ to }) => to === node.id)?.from,
      ArrowRight: links.find(({ from }) => from === node.id)?.to,
      ArrowUp: column[row - 1]?.node.id,
      ArrowDown: column[row + 1]?.node.id,
    }[event.key];
    if (target !== undefined) onSelect(target);
    else if (event.key === "Delete") edits?.remove(node.id);
    else if (event.key === "Escape") onSelect(undefined);
    movesByKey.current = target !== undefined || event.key === "Delete";
    if (event.key.startsWith("Arrow")) event.preventDefault();
  };

  const { k, x, y } = viewport.transform;
  return (
    <div class="graph" style={{ "--content-height": `${layout.height}px` }}>
      <div
        ref={frame}
        class={["graph-frame", isOverview && "overview", k < FAR && "far", drag && "linking"].filter(Boolean).join(" ")}
        role="group"
        aria-label={label}
        onClick={(event) => isOverview && viewport.zoomTo(viewport.pointAt(event))}
        onPointerMove={(event) => drag && setDrag({ ...drag, end: viewport.pointAt(event) })}
        onPointerUp={() => setDrag(undefined)}
        onPointerLeave={() => setDrag(undefined)}
      >
        <svg aria-hidden="true">
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="7"
            refY="4"
            markerUnits="userSpaceOnUse"
            markerWidth="8"
            markerHeight="8"
            orient="auto"
          >
            <path d="M0,0L8,4L0,8z" />
          </marker>
          <g transform={`translate(${x},${y}) scale(${k})`}>
            {lines.length > 2 * MOST_CARDS || isOverview ? (
              <path class="edge many" d={lines.map(({ path }) => path).join("")} />
            ) : (
              lines.map(({ pair, path, dashed }) => (
                <path key={pair.join()} class={dashed ? "edge dashed" : "edge"} d={path} />
              ))
            )}
            {lit.map(({ pair, path, dashed }) => (
              <path key={`lit ${pair.join()}`} class={dashed ? "edge lit dashed" : "edge lit"} d={path} />
            ))}
            {drag && <path class="edge lit" d={curve([drag.start, drag.end]).path} />}
            {isOverview && <Boxes placed={inSight} />}
          </g>
        </svg>
        <div class="graph-cards" style={{ transform: `translate(${x}px, ${y}px) scale(${k})` }}>
          {cards.map((card) => {
            const { node, number, corner } = card;
            const start = { x: corner.x + NODE.width, y: corner.y + NODE.height / 2 };
            return (
              <button
                key={number}
                class={`node ${node.look ?? ""}`}
                style={{ ...at(corner), width: `${NODE.width}px`, height: `${NODE.height}px`, "--colour": node.colour }}
                title={node.id}
                aria-pressed={number === chosen}
                tabIndex={number === tabStop ? 0 : -1}
                onClick={() => onSelect(node.id)}
                onKeyDown={(event) => onKey(event, card)}
                onPointerUp={() => drag && drag.from !== node.id && edits?.link(drag.from, node.id)}
              >
                <span class="node-head">
                  {node.rank !== undefined && <span class="rank">{node.rank}</span>}
                  <strong>{node.id}</strong>
                  {node.icons}
                </span>
                <span class="node-detail">{node.detail}</span>
                {edits && <span class="handle" onPointerDown={() => setDrag({ from: node.id, start, end: start })} />}
              </button>
            );
          })}
          {edits &&
            lit
              .filter(({ removable }) => removable)
              .map(({ from, to, pair, middle }) => (
                <span key={pair.join()} class="unlink" style={at(middle)}>
                  <IconButton
                    icon={X}
                    label={`Remove the edge from ${from} to ${to}`}
                    onClick={() => edits.unlink(from, to)}
                  />
                </span>
              ))}
        </div>
      </div>
      {isOverview && <p class="graph-hint">Click to look closer</p>}
      <div class="graph-zoom">
        <IconButton icon={Plus} label="Zoom in" onClick={() => viewport.zoomBy(1.5)} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => viewport.zoomBy(1 / 1.5)} />
        <IconButton icon={Maximize} label="Fit the graph" onClick={viewport.fit} />
      </div>
    </div>
  );
}

/** One path for each colour. */
function Boxes({ placed }: { placed: { node: GraphNode; corner: Point }[] }) {
  const box = ({ corner }: { corner: Point }) =>
    `M${corner.x},${corner.y}h${NODE.width}v${NODE.height}h${-NODE.width}z`;
  const colourOf = ({ node }: { node: GraphNode }) => (node.look === "faint" ? "var(--line-strong)" : node.colour);
  return (
    <>
      {[...Map.groupBy(placed, colourOf)].map(([colour, alike]) => (
        <path key={colour} fill={colour} d={alike.map(box).join("")} />
      ))}
    </>
  );
}
