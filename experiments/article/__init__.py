"""The experiments of the HC-Search article, each from one command."""
