// A plugin for clang-tidy, which otherwise walks all of MLIR's headers for each
// file, to index parents and check names. That is nine tenths of its time.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

using namespace clang;

namespace {

class ScopeSetter : public ASTConsumer {
  void HandleTranslationUnit(ASTContext &context) override {
    std::vector<Decl *> ours;
    for (Decl *decl : context.getTranslationUnitDecl()->noload_decls())
      if (!context.getSourceManager().isInSystemHeader(decl->getLocation()))
        ours.push_back(decl);
    context.setTraversalScope(ours);
  }
};

class SkipSystemHeaders : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<ScopeSetter>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

FrontendPluginRegistry::Add<SkipSystemHeaders>
    registration("skip-system-headers", "Leaves system headers unvisited");

} // namespace
