import { ArrowRight } from "lucide-preact";
import { href } from "../lib/route";

export interface Example {
  name: string;
  title: string;
  about: string;
  text: string;
}

export function Examples({ section, examples }: { section: string; examples: Example[] }) {
  return (
    <nav class="examples" aria-label="Examples">
      {examples.map(({ name, title, about }) => (
        <a key={name} class="card" href={href([section, "examples", name])}>
          <strong>
            {title}
            <ArrowRight size={15} />
          </strong>
          <span class="muted">{about}</span>
        </a>
      ))}
    </nav>
  );
}
