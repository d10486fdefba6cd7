// The part of an axis that is in view. It stays between `low` and `high`, and `shortest` or longer.

class Span {
  constructor(low, high, shortest) {
    Object.assign(this, { low, high, shortest, from: low, to: high });
  }

  get length() {
    return this.to - this.from;
  }

  get isWhole() {
    return this.length >= (this.high - this.low) * (1 - 1e-9);
  }

  get isClosest() {
    return this.length <= this.shortest * (1 + 1e-6);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, this.shortest), this.high - this.low);
    this.from = clamp((from + to - length) / 2, this.low, this.high - length);
    this.to = this.from + length;
  }

  showWhole() {
    this.show(this.low, this.high);
  }

  // The place `about` stays where it is.
  zoom(factor, about) {
    const length = Math.max(this.length / factor, this.shortest);
    const from = about - length * clamp(this.share(about), 0, 1);
    this.show(from, from + length);
  }

  move(distance) {
    this.show(this.from + distance, this.to + distance);
  }

  reveal(from, to) {
    this.move(Math.min(0, from - this.from) || Math.max(0, to - this.to));
  }

  share(place) {
    return (place - this.from) / this.length;
  }

  place(share) {
    return this.from + share * this.length;
  }

  // Groups the items in view into {at, size, first, last}, each at least one of `pixels`.
  groups(items, edgesOf, pixels) {
    const groups = [];
    for (let index = firstWhere(items, (at) => edgesOf(at)[1] > this.from); index < items; index++) {
      const [start, end] = edgesOf(index);
      if (start >= this.to) break;
      const at = clamp(Math.round(pixels * this.share(start)), 0, pixels - 1);
      const size = clamp(Math.round(pixels * this.share(end)), at + 1, pixels) - at;
      const last = groups.at(-1);
      if (last?.at === at) [last.last, last.size] = [index, size];
      else groups.push({ at, size, first: index, last: index });
    }
    return groups;
  }
}

// The first index below `length` for which `holds`, which then holds for all the rest; or `length`.
function firstWhere(length, holds) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
