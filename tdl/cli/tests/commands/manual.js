// Uses the manual as a reader would, and leaves what it saw in the page.
addEventListener("load", async () => {
  const find = (selector) => document.querySelector(selector);
  const until = async (selector) => {
    while (!find(selector)) await new Promise((resolve) => setTimeout(resolve, 10));
    return find(selector);
  };
  const set = (selector, value, event) => {
    find(selector).value = value;
    find(selector).dispatchEvent(new Event(event));
    return [...document.querySelectorAll("#results a")].map((link) => link.firstChild.textContent);
  };
  await until("#results a");
  const seen = { searched: set("#search", STEPS.search, "input"), filtered: set("#processor", STEPS.processor, "change") };
  find("#results a").click();
  await until("main .bits");
  seen.page = find("main").textContent;
  seen.diagrams = document.querySelectorAll("main .encoding").length;
  find("main a").click();
  seen.sourceLine = (await until("main .marked")).textContent;
  find("a[href='#tree/decoder']").click();
  (await until("main details")).open = true;
  seen.unfolded = (await until("main details li")).textContent;
  const escape = (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`;
  document.body.replaceChildren(`SEEN ${JSON.stringify(seen).replace(/[<>&\u00a0]/g, escape)} END`);
});
