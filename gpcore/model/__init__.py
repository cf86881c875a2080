"""`Model`: its input schema, the parser, the printers and exports, and the model file."""
