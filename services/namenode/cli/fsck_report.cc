#include "services/namenode/cli/fsck_report.h"

#include <algorithm>
#include <cstdio>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "services/namenode/cli/format.h"
#include "src/program/printable.h"

namespace namenode {
namespace {

struct KindNames {
  const char* key;
  const char* label;
  const char* one;
  const char* many;
};

constexpr std::array<KindNames, Finding::kKinds> kKindNames = {{
    {"lost", "lost", "lost block", "lost blocks"},
    {"wrong_size", "wrong size", "block of the wrong size", "blocks of the wrong size"},
    {"damaged", "damaged", "damaged file", "damaged files"},
    {"unchecked", "unchecked", "unchecked file", "unchecked files"},
    {"out_of_reach", "out of reach", "datanode out of reach", "datanodes out of reach"},
    {"short_of_copies", "short of copies", "block short of copies", "blocks short of copies"},
    {"orphaned", "orphaned", "orphaned block", "orphaned blocks"},
}};

JsonObject FindingJson(const Finding& finding) {
  JsonObject json;
  json.Text("kind", kKindNames[finding.kind].key);
  if (!finding.path.empty()) json.Text("path", finding.path);
  if (finding.block != BlockId::kNone) {
    json.Number("block", Raw(finding.block)).Text("block_text", absl::StrCat(Raw(finding.block)));
  }
  if (finding.datanode != nullptr) {
    json.Text("datanode", FormatId(finding.datanode->id()));
    json.Text("address", finding.datanode->address());
  }
  json.Text("why", finding.why);
  return json;
}

std::string FindingLine(const Finding& finding) {
  std::string line = absl::StrCat(kKindNames[finding.kind].label, ":");
  if (!finding.path.empty()) absl::StrAppend(&line, " ", darpc::program::Quoted(finding.path));
  if (finding.block != BlockId::kNone) absl::StrAppend(&line, " block ", Raw(finding.block));
  if (finding.datanode != nullptr) {
    absl::StrAppend(&line, finding.block != BlockId::kNone ? " on " : " ",
                    DatanodeName(*finding.datanode));
  }
  return absl::StrCat(line, ": ", darpc::program::Printable(finding.why));
}

}  // namespace

FsckReport::FsckReport(Session& session) : session_(session) {
  if (session_.json()) std::fputs(R"({"findings": )", stdout);
}

void FsckReport::Add(const Finding& finding) {
  ++counts_[finding.kind];
  session_.progress().WhileHidden([&] {
    if (session_.json()) {
      json_.Add(FindingJson(finding));
    } else {
      std::puts(FindingLine(finding).c_str());
    }
  });
}

absl::Status FsckReport::Finish(uint64_t files, uint64_t blocks) {
  const bool healthy = std::ranges::all_of(std::span(counts_).first(Finding::kOrphaned),
                                           [](uint64_t count) { return count == 0; });
  const bool finished = session_.errors() == 0;
  JsonObject totals;
  totals.Flag("healthy", healthy && finished).Number("files", files).Number("blocks", blocks);
  std::string found;
  for (size_t kind = 0; kind < counts_.size(); ++kind) {
    const KindNames& words = kKindNames[kind];
    totals.Number(words.key, counts_[kind]);
    if (counts_[kind] == 0) continue;
    absl::StrAppend(&found, found.empty() ? "" : ", ", Count(counts_[kind], words.one, words.many));
  }
  if (session_.json()) {
    // The object was begun before the findings.
    json_.Close();
    absl::PrintF(", %s\n", totals.ToString().substr(1));
  } else {
    absl::PrintF("checked %s and %s%s: %s\n", Count(files, "file", "files"),
                 Count(blocks, "block", "blocks"), finished ? "" : ", but not all",
                 found.empty() ? (finished ? "nothing is wrong" : "no finding so far") : found);
  }
  return healthy ? absl::OkStatus() : absl::FailedPreconditionError("fsck found " + found);
}

}  // namespace namenode
