import { Moon, Sun } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { IconButton } from "./controls";

const KEY = "dagcast.theme";

/** The system's theme holds until the user picks one. */
export function ThemeSwitch() {
  const [chosen, setChosen] = useState(() => localStorage.getItem(KEY));
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = chosen ?? "";
  }, [chosen]);
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const other = isDark ? "light" : "dark";
  const choose = () => {
    localStorage.setItem(KEY, other);
    setChosen(other);
  };
  return <IconButton icon={isDark ? Sun : Moon} label={`Switch to the ${other} theme`} onClick={choose} />;
}
