import { liveCards } from "./cards.js";
import { highlighting } from "./highlighting.js";

export default [highlighting, liveCards];
