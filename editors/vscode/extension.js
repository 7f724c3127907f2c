const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  client = new LanguageClient("krn", { command: "krn", args: ["lsp"] }, { documentSelector: [{ language: "krn" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
