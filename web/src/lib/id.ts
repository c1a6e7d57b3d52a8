/** Not `crypto.randomUUID`, which a page that is served over plain HTTP lacks. */
export const uniqueId = (): string => crypto.getRandomValues(new BigUint64Array(1)).join();
