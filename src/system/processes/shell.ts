/** One word for a POSIX shell, in which nothing is expanded. */
export const shellWord = (word: string): string =>
  /^[\w/][\w/.,:@+-]*$|^--?\w[\w/=.,:@+-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

export const shellLine = (words: readonly string[]): string => words.map(shellWord).join(" ");
