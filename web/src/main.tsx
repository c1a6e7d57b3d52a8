import { render } from "preact";
import { App } from "./App";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/graph.css";
import "./styles/views.css";
import "./styles/storm.css";

render(<App />, document.getElementById("app") ?? document.body);
