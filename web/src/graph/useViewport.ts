import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Size, useSize } from "../lib/useSize";
import { NODE, type Point } from "./layout";

const SCALES: [number, number] = [0.02, 2];
const PADDING = 24;
/** The scale from which a node's text can be read. */
const LEGIBLE = 0.55;
const CLOSE = 0.8;

/** Panning and zooming. The graph stays fitted to its frame until the user moves it; `focus` is kept in sight. */
export function useViewport(frame: RefObject<HTMLDivElement | null>, content: Size, focus?: Point) {
  const { width, height } = useSize(frame);
  const [transform, setTransform] = useState(zoomIdentity);
  const state = useRef({ transform, isMoved: false });

  const behaviour = useMemo(() => {
    // The plain wheel is left to the page, which scrolls.
    const accepts = (event: MouseEvent) =>
      event.type === "wheel"
        ? event.ctrlKey || event.metaKey
        : !event.button && !(event.target as Element).closest(".handle, .unlink");
    return zoom<HTMLDivElement, unknown>()
      .scaleExtent(SCALES)
      .clickDistance(4)
      .wheelDelta((event: WheelEvent) => -Math.max(-30, Math.min(event.deltaY, 30)) / 80)
      .filter(accepts)
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLDivElement, unknown>) => {
        state.current = { transform, isMoved: state.current.isMoved || Boolean(sourceEvent) };
        setTransform(transform);
      });
  }, []);
  useLayoutEffect(() => {
    if (frame.current) select(frame.current).call(behaviour).on("dblclick.zoom", null);
  }, [frame, behaviour]);

  const moves = useMemo(() => {
    const moveTo = (k: number, x: number, y: number) => {
      if (frame.current) behaviour.transform(select(frame.current), zoomIdentity.translate(x, y).scale(k));
    };
    const centre = ({ x, y }: Point, k: number) => moveTo(k, width / 2 - x * k, height / 2 - y * k);
    const fit = () => {
      const whole = Math.min((width - 2 * PADDING) / content.width, (height - 2 * PADDING) / content.height, 1);
      // Of a graph that would shrink to nothing, such as a long chain, the beginning is shown instead.
      const k = whole < SCALES[0] ? CLOSE : whole;
      moveTo(k, Math.max(PADDING, (width - content.width * k) / 2), (height - content.height * k) / 2);
      state.current.isMoved = false;
    };
    const zoomTo = (point: Point, k = CLOSE) => {
      centre(point, Math.max(SCALES[0], Math.min(k, SCALES[1])));
      state.current.isMoved = true;
    };
    const zoomBy = (factor: number) => {
      const [x, y] = state.current.transform.invert([width / 2, height / 2]);
      zoomTo({ x, y }, state.current.transform.k * factor);
    };
    return { centre, fit, zoomTo, zoomBy };
  }, [frame, behaviour, width, height, content.width, content.height]);

  useLayoutEffect(() => {
    if (width > 0 && !state.current.isMoved) moves.fit();
  }, [moves, width]);
  useLayoutEffect(() => {
    if (width === 0 || !focus) return;
    const { k, x, y } = state.current.transform;
    const [left, top] = [x + focus.x * k, y + focus.y * k];
    const isInSight = left >= 0 && top >= 0 && left + NODE.width * k <= width && top + NODE.height * k <= height;
    const middle = { x: focus.x + NODE.width / 2, y: focus.y + NODE.height / 2 };
    if (!isInSight || k < LEGIBLE) moves.centre(middle, k < LEGIBLE ? CLOSE : k);
  }, [moves, focus, width, height]);

  const [left, top] = transform.invert([0, 0]);
  const [right, bottom] = transform.invert([width, height]);
  return {
    ...moves,
    transform,
    shows: ({ x, y }: Point) => x + NODE.width >= left && x <= right && y + NODE.height >= top && y <= bottom,
    /** The point of the graph under the pointer. */
    pointAt: ({ clientX, clientY }: MouseEvent): Point => {
      const box = frame.current?.getBoundingClientRect();
      const [x, y] = transform.invert([clientX - (box?.left ?? 0), clientY - (box?.top ?? 0)]);
      return { x, y };
    },
  };
}
