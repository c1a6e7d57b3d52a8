import type { InputHTMLAttributes } from "preact";
import { useState } from "preact/hooks";

interface Props {
  label: string;
  value: string;
  onInput?: (text: string) => void;
  /** When Enter is pressed or the field is left, if the text has changed. */
  onCommit?: (text: string) => void;
  placeholder?: string;
  invalid?: boolean;
}

/** While it has the focus it shows what is typed, not what that is read as: "1." must be able to become "1.5". */
export function Field({ label, value, onInput, onCommit, placeholder, invalid }: Props) {
  const [typing, setTyping] = useState<string>();
  const commit = () => {
    if (typing !== undefined && typing !== value) onCommit?.(typing);
    setTyping(undefined);
  };
  const type: InputHTMLAttributes["onInput"] = ({ currentTarget: { value } }) => {
    setTyping(value);
    onInput?.(value);
  };
  return (
    <label class="field">
      {label}
      <input
        value={typing ?? value}
        placeholder={placeholder}
        aria-invalid={invalid}
        spellcheck={false}
        onInput={type}
        onBlur={commit}
        onKeyDown={({ key }) => key === "Enter" && commit()}
      />
    </label>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  /** Labels by value. */
  options: Record<string, string>;
  onChange: (value: string) => void;
}

export function Choice({ label, value, options, onChange }: ChoiceProps) {
  return (
    <label class="field">
      {label}
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {Object.entries(options).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
        {!Object.hasOwn(options, value) && <option value={value}>{value}</option>}
      </select>
    </label>
  );
}

/** Options that are their own labels. */
export const named = (names: readonly string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, name.replaceAll("_", " ")]));
