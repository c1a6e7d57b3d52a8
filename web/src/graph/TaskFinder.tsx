import { useState } from "preact/hooks";
import { Filter, matches, onSubmit } from "../ui/controls";

const MOST_SUGGESTIONS = 8;

/** Enter takes the best match. */
export function TaskFinder({ ids, onSelect }: { ids: string[]; onSelect: (id: string) => void }) {
  const [text, setText] = useState("");
  const found = text ? ids.filter((id) => matches(id, text)).sort((a, b) => a.length - b.length) : [];
  const choose = (id?: string) => {
    if (id === undefined) return;
    setText("");
    onSelect(id);
  };
  return (
    <form class="finder" role="search" onSubmit={onSubmit(() => choose(found[0]))}>
      <Filter label="Find a task" value={text} onInput={setText} />
      {text && (
        <ul>
          {found.slice(0, MOST_SUGGESTIONS).map((id) => (
            <li key={id}>
              <button type="button" onClick={() => choose(id)}>
                {id}
              </button>
            </li>
          ))}
          {found.length === 0 && <li class="muted">No such task</li>}
        </ul>
      )}
    </form>
  );
}
