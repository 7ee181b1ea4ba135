"use strict";

module.exports = [
  { ignores: ["**/*.ts"] },
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { sourceType: "script" },
    rules: { eqeqeq: "error", "prefer-const": "error", strict: ["error", "global"] },
  },
  {
    // These scripts share one scope, which only tsc sees as a whole.
    files: ["src/**"],
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["tests/**"],
    languageOptions: { sourceType: "commonjs", globals: { process: "readonly" } },
  },
];
