/** The limits in settings.py, which `bundle` puts in scope. */
declare const LIMITS: {
  MAX_VALUE_BYTES: number;
  MAX_ITEMS: number;
  MAX_ITERATOR_ITEMS: number;
  MAX_DEPTH: number;
  MAX_WAITING_BYTES: number;
};
