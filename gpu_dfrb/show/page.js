for (const heading of document.querySelectorAll("thead th")) {
  const sort = () => {
    const body = heading.closest("table").tBodies[0], place = heading.cellIndex;
    const isNumber = heading.style.textAlign === "right", was = heading.getAttribute("aria-sort");
    const ascends = was ? was === "descending" : !isNumber;
    const order = (a, b) => {
      const [x, y] = [a.cells[place], b.cells[place]], sign = ascends ? 1 : -1;
      if (!isNumber) return sign * x.textContent.localeCompare(y.textContent, "en", {numeric: true});
      const [p, q] = [x.dataset.value, y.dataset.value];
      return p && q ? sign * (p - q) : !p - !q;
    };
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    for (const row of [...body.rows].sort(order)) body.append(row);
  };
  heading.tabIndex = 0;
  heading.addEventListener("click", sort);
  heading.addEventListener("keydown", event => event.key === "Enter" && sort());
}
