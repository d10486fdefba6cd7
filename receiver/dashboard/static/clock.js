// Times in words, each only as far as the source stated it.

const DAY_S = 86400;
const CLOCK_STEPS_S = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

class Clock {
  // `kind` is a run's `clock`. Times count from 1970 where it is dated, and else from the start.
  // A recording, whose start is `fileStartS`, has its axis in seconds into the file even so.
  constructor(kind, slotS, fileStartS = null) {
    Object.assign(this, { kind, slotS, dated: kind === "utc" || kind === "local" });
    this.showsDates = this.dated && fileStartS === null;
    this.zeroS = fileStartS ?? 0;
    this.zone = kind === "utc" ? "UTC" : "by the survey's clock";
    this.axisName = kind === "slots" ? "slot numbers"
      : this.showsDates ? `times ${this.kind === "utc" ? "in UTC" : this.zone}`
        : `time in the ${fileStartS === null ? "run" : "file"}`;
  }

  slots(seconds) {
    return Math.round(seconds / this.slotS);
  }

  length(seconds) {
    return this.kind === "slots" && seconds != null ? plural(this.slots(seconds), "slot") : duration(seconds);
  }

  moment(seconds) {
    if (this.kind === "slots") return `slot ${count(this.slots(seconds))}`;
    if (this.showsDates) return utc(seconds).slice(0, this.slotS < 1 ? 23 : 19);
    return `${fixed(seconds - this.zeroS, Math.min(6, decimalsFor(this.slotS / 10)))} s`;
  }

  step(leastS) {
    if (this.kind === "slots") return this.slotS * roundStep(Math.max(1, leastS / this.slotS));
    if (leastS <= 10) return roundStep(Math.max(leastS, this.showsDates ? 1e-3 : 0));
    return CLOCK_STEPS_S.find((step) => step >= leastS) ?? DAY_S * roundStep(Math.max(1, leastS / DAY_S));
  }

  // Short enough for an axis whose ticks are `stepS` apart.
  tick(seconds, stepS) {
    if (this.kind === "slots") return count(this.slots(seconds));
    const digits = decimalsFor(stepS);
    if (this.showsDates) {
      const text = utc(seconds);
      if (stepS >= 3600) return stepS >= DAY_S ? text.slice(5, 10) : `${text.slice(5, 13)}h`;
      return digits ? text.slice(14, 20 + digits) : text.slice(11, stepS >= 60 ? 16 : 19);
    }
    const [size, name] = stepS >= 3600 ? [3600, "h"] : stepS >= 60 ? [60, "min"] : [1, "s"];
    return `${fixed((seconds - this.zeroS) / size, digits)} ${name}`;
  }
}
