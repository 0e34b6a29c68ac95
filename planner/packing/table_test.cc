#include "memfit/planner/packing/table.h"

#include <string_view>
#include <vector>

#include "memfit/base/internal/testing.h"

namespace memfit {
namespace {

using testing::ElementsAre;

std::vector<Buffer> Read(std::string_view text) {
  const BufferTable table = Must(BufferTable::Parse(text));
  return {table.buffers().begin(), table.buffers().end()};
}

TEST(TableTest, ReadsEveryColumn) {
  EXPECT_THAT(Read("id,lower,upper,size,alignment,hint,gaps,offset\n"
                   "a,-9,9,64,8,16,-5--2 3-4@8:16,32\n"
                   "b,0,1,9223372036854775807,,-1,,\n"),
              ElementsAre(Buffer{-9, 9, 64, 8, 32, 16, {{-5, -2}, {3, 4, 8, 16}}},
                          Buffer{0, 1, 9223372036854775807}));
}

TEST(TableTest, EndIsInclusive) {
  EXPECT_THAT(Read("buffer_id,start,end,size,gaps\na,0,9,4,2-3\n"),
              ElementsAre(Buffer{.lower = 0, .upper = 10, .size = 4, .gaps = {{2, 4}}}));
}

TEST(TableTest, ReadsTablesAsPeopleSaveThem) {
  for (const std::string_view text : {
           "id,lower,upper,size\na,0,2,8\nb,1,3,4",
           "\xEF\xBB\xBFid,lower,upper,size\r\na,0,2,8\r\nb,1,3,4\r\n",
           "id,lower,upper,size\ra,0,2,8\rb,1,3,4\r",
           "\n\nid,lower,upper,size\n\na,0,2,8\n \n,,,\nb,1,3,4\n\n",
           "Buffers of \"net\", by id, size\n\"5 inch\nid,lower,upper,size\na,0,2,8\nb,1,3,4\n",
           " ID , Lower ,UPPER, \"Size\" \n a , 0 ,\"2\", 8\n\"b\",1,3, \" 4\"\n",
           "sep=;\nid;lower;upper;size\na,b;0;2;8\nb;1;3;4\n",
           "id\tlower\tupper\tsize\t\na\t0\t2\t8\t\nb\t1\t3\t4\t\n",
           ",size,note,upper,lower,id\n0,8.0,\"x,\ny\",2,0,a\n1,4,,3,1,b\n",
           "id,lower,upper,size,note\na,0,2,8\nb,1,3,4,z\n",
           "id,lower,upper,size,note\na,0,2,8\nb,1,3,4,\"\nid;start;end;size;offset;gaps;\"",
           "id;lower;upper;size;note\na;0;2;8;\"\nid,start,end,size,hint,x\"\nb;1;3;4\n",
       }) {
    EXPECT_THAT(Read(text), ElementsAre(Buffer{0, 2, 8}, Buffer{1, 3, 4})) << text;
  }
}

TEST(TableTest, NamesTheLineAndTheColumnOfAFault) {
  const auto row = [](std::string_view text) {
    return BufferTable::Parse(
               absl::StrCat("Title\r\nid,start,end,size,gaps\n\n\"a\nb\",0,1,2\n", text))
        .status();
  };
  EXPECT_THAT(row("c,x,1,2"), FailsWith("line 6, column start: 'x'"));
  EXPECT_THAT(row("c,0,1"), FailsWith("line 6, column size: the value is missing"));
  EXPECT_THAT(row("c,5,1,2"), FailsWith("line 6, column end: "));
  EXPECT_THAT(row("c,0,1,-2"), FailsWith("line 6, column size: -2"));
  EXPECT_THAT(row("c,0,1,1.000"), FailsWith("'1.000'"));
  EXPECT_THAT(row("c,0,1,1E+06"), FailsWith("'1E+06'"));
  EXPECT_THAT(row("c,0,1,9223372036854775808"), FailsWith("64-bit"));
  EXPECT_THAT(row("c,0,9223372036854775807,1"), FailsWith("overflows"));
  EXPECT_THAT(row("c,0,9,2,3-4@1"), FailsWith("line 6, column gaps: '3-4@1'"));
  EXPECT_THAT(row("c,0,9,2,,7"), FailsWith("line 6, column 6: '7'"));
  EXPECT_THAT(row("\"c,0,9,2\nd,0,9,2"), FailsWith("line 6, column 1: a quote is never closed"));
  EXPECT_THAT(row("\"c\"d,0,9,2"), FailsWith("follows the closing quote"));
  EXPECT_THAT(row("Total,,,2"), FailsWith("line 6, column start"));
  EXPECT_THAT(row("c,3,5,7\nTotal,3,6,9"), FailsWith("line 7, column id: this row is the total"));
  EXPECT_OK(row("c,3,5,7\ntotal,4,6,9"));
}

TEST(TableTest, NeedsOneHeaderBeforeEveryRow) {
  EXPECT_THAT(BufferTable::Parse(""), FailsWith("header"));
  EXPECT_THAT(BufferTable::Parse("a,0,1,2\n"), FailsWith("header"));
  EXPECT_THAT(BufferTable::Parse("a,0,1,2\nid,lower,upper,size\n"), FailsWith("line 1"));
  EXPECT_THAT(BufferTable::Parse("\nid,lower,size\n"),
              FailsWith("line 2: the header has no column 'upper'"));
  EXPECT_THAT(BufferTable::Parse("id,lower,upper,end,size\n"), FailsWith("'upper' and 'end'"));
  EXPECT_THAT(BufferTable::Parse(std::string_view("\xFF\xFEi\0d\0", 6)), FailsWith("UTF-8"));
}

TEST(TableTest, WritesTheInputWithOffsets) {
  const BufferTable table =
      Must(BufferTable::Parse("Title\nBuffer;Begin;End;Size;Note\n\"a,\"\"b\";0;2;8;n\nc;1;3;4\n"));
  EXPECT_EQ(table.Describe(0), "'a,\\\"b' (line 3)");
  EXPECT_THAT(table.extra_columns(), ElementsAre("Note"));
  EXPECT_EQ(table.Write(std::vector<int64_t>{4, 0}),
            "buffer,begin,end,size,Note,offset\n\"a,\"\"b\",0,2,8,n,4\nc,1,3,4,,0\n");
  EXPECT_EQ(Must(BufferTable::Parse("id,offset,lower,upper,size\na,,0,1,2"))
                .Write(std::vector<int64_t>{6}),
            "id,offset,lower,upper,size\na,6,0,1,2\n");
}

TEST(TableTest, ReadsItsOwnOutputWhereANoteThenLooksLikeRows) {
  const BufferTable table =
      Must(BufferTable::Parse("id;lower;upper;size;note\na;0;2;8;\"was\n1,5 2,5 3,5\"\n"));
  EXPECT_THAT(Read(table.Write(std::vector<int64_t>{4})), ElementsAre(Buffer{0, 2, 8, 1, 4}));
}

TEST(TableTest, FormulasGetOneApostropheInEveryColumn) {
  const BufferTable table = Must(BufferTable::Parse(
      "id,lower,upper,size,=A1\n=1+1,-1,1,8,@SUM(1)\n'+a|b,0,1,8,\"-a,b!c\"\n-x,0,1,8,'y\n"));
  EXPECT_EQ(table.id(1), "+a|b");
  EXPECT_EQ(table.Write(std::vector<int64_t>{0, 8, 16}),
            "id,lower,upper,size,'=A1,offset\n'=1+1,-1,1,8,'@SUM(1),0\n"
            "'+a|b,0,1,8,\"'-a,b!c\",8\n-x,0,1,8,'y,16\n");
}

TEST(CsvTest, EveryShortTextSurvivesARoundTripAndIsNoFormula) {
  constexpr std::string_view kLetters = "'=+@(!,;\" \na";
  std::vector<std::string> texts = {""};
  for (size_t i = 0; texts[i].size() < 4; ++i) {
    for (const char letter : kLetters) texts.push_back(texts[i] + letter);
  }
  for (const char delimiter : {',', ';'}) {
    for (const std::string& text : texts) {
      const std::vector<std::string> record = {text, "last"};
      std::string line;
      packing::AppendCsvRecord(record, {delimiter}, line);
      const char first = line[line.starts_with('"') ? 1 : 0];
      const bool calls = text.find_first_of("(!") != std::string::npos;
      ASSERT_FALSE(first == '=' || (calls && (first == '+' || first == '@'))) << line;
      std::vector<std::string> cells;
      ASSERT_OK(packing::CsvCursor(line, delimiter).Read(cells));
      ASSERT_EQ(cells, record) << line;
    }
  }
}

TEST(TableTest, RewritingKeepsAllThatTheFileHeld) {
  const auto rewrite = [](std::string_view text) {
    return Must(BufferTable::Parse(text)).Rewrite(std::vector<int64_t>{4, 0});
  };
  const std::string rewritten = rewrite(
      "\xEF\xBB\xBFsep=;\r\n\"Build\r\n12\"; x ;\r\n\r\nsum;=1+1\r\n\"5 inch\r\n"
      "ID;Lower;Upper;Size\r\na,b;0;2;8\r\n;;;\r\n\"c;d\";1;3;4");
  EXPECT_EQ(rewritten,
            "\xEF\xBB\xBFsep=;\r\n\"Build\r\n12\"; x ;\r\n\r\nsum;'=1+1\r\n\"5 inch\r\n"
            "ID;Lower;Upper;Size;offset\r\na,b;0;2;8;4\r\n;;;\r\n\"c;d\";1;3;4;0\r\n");
  EXPECT_EQ(rewrite(rewritten), rewritten);
  EXPECT_THAT(rewrite("\"a\"b,=1\nid,lower,upper,size\na,0,1,1\nb,0,1,1\n"),
              testing::StartsWith("\"\"\"a\"\"b,=1\"\nid,"));
}

}  // namespace
}  // namespace memfit
