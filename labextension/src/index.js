import { highlighting } from "./highlighting.js";
import { liveCards } from "./cards.js";

export default [highlighting, liveCards];
