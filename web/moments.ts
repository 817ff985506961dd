const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** The date and the time, in the reader's own zone and language. */
export const momentOf = (time: number | string): string => format.format(new Date(time));
