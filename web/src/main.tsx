import { render } from "preact";
import { App } from "./App";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/graph.css";
import "./styles/display.css";
import "./styles/data-table.css";
import "./styles/workflows.css";
import "./styles/tables.css";
import "./styles/storm.css";

render(<App />, document.getElementById("app") ?? document.body);
