# Makes a test of each block of C or C++ in Markdown files. Errors then name the page's own lines.
/^```(c|cpp)$/ {
  page = FILENAME
  gsub(/[^a-z]/, "", page)
  printf "TEST(Manual, %s%d) {\n#line %d \"%s\"\n", page, FNR, FNR + 1, FILENAME
  inside = 1
  next
}
inside && /^```$/ { print "}"; inside = 0 }
inside
