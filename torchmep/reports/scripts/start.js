startFigures();
if (byId("topics")) {
  startList();
  startNames();
}
if (document.querySelector(".chooser")) startChoosing();
if (byId("slider")) startPath();
startViews();
