import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Size {
  width: number;
  height: number;
}

export function useSize(element: RefObject<HTMLElement | null>): Size {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => setSize({ width: target.clientWidth, height: target.clientHeight });
    // In the next frame: what is drawn at the new width may change the height that is being observed.
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}
