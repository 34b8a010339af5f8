// Numbered ticks at `rate` a second, and an echo of each message. The next page is told how many there were.
const began = performance.now();
let count = 0;
send({ begins: true, previous: Number(sessionStorage.getItem(key)) });
const timer = setInterval(() => {
  while (count < ((performance.now() - began) * rate) / 1000) send({ tick: count++, price: Math.random() });
}, 20);
try {
  for await (const echo of messages) send({ echo });
} finally {
  clearInterval(timer);
  sessionStorage.setItem(key, count);
  send({ total: count });
}
