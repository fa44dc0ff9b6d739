// The charts' fonts and colours. Each colour of a description has a twin for the dark.
const FONT = '-apple-system, "Segoe UI", Roboto, Inter, "Helvetica Neue", "Liberation Sans", Arial, sans-serif';
const BLUE = "#0072B2";
const LIGHT = { paper: "#ffffff", ink: "#1d2530", muted: "#566170", grid: "#e9ecef", line: "#b9c0c8", colours: {} };
const DARK = { paper: "#171c23", ink: "#e4e8ed", muted: "#a0abb8", grid: "#262d37", line: "#4a5462" };
DARK.colours = {
  "#0072B2": "#5db3ea",
  "#D55E00": "#f0955a",
  "#009E73": "#3cc79f",
  "#777777": "#98a2ae",
  "#000000": "#e4e8ed",
  "#BBDAEE": "#27516e",
  "#F6D3B4": "#74451f",
};

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text) {
  ruler.font = `12px ${FONT}`;
  return ruler.measureText(text).width;
}
