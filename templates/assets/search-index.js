// Query the search index. src/claimbook/site/search/layout.py describes its files.
"use strict";

claimbook.searchIndex = (() => {
  const { loadData, foldText, parseId } = claimbook;
  const CJK = "\\u3040-\\u30ff\\u3400-\\u9fff\\u{20000}-\\u{3ffff}";
  const TERM_PATTERN = new RegExp(`[${CJK}]|(?:(?![${CJK}])[\\p{L}\\p{N}]|(?<=[0-9])\\.(?=[0-9]))+`, "gu");
  const CJK_WORD_PATTERN = new RegExp(`[${CJK}]{2,}`, "gu");
  const PHRASE_PATTERN = /["“„«「]([^"“”„«»「」]*)(?:["”“»」]|$)/g;
  const WEIGHTS = [0.5, 0.8, 1.1, 1.4, 1.7, 2, 3.2, 4.2];
  const MIN_PREFIX_LENGTH = 3, MIN_FUZZY_LENGTH = 4, MAX_TERMS = 8, MAX_FUZZY_FILES = 128;
  const MIN_TITLE_SCORE = 3, RERANKED_COUNT = 20, PHRASE_BATCH_SIZE = 32, MAX_EXHAUSTIVE_CANDIDATES = 128;

  const hashLetters = (letters) => letters.reduce((value, letter) => ((value + letter.codePointAt(0)) * 40503) % 65521, 0);
  const tokenizeText = (text) => foldText(text).match(TERM_PATTERN) ?? [];
  const isCompletion = (word, term) => term === word || ([...word].length >= MIN_PREFIX_LENGTH && term.startsWith(word));

  /** Return the hashes of the shards that can hold a completion of `word`. */
  function getShardHashes(word) {
    const letters = [...word], hash = hashLetters(letters.slice(0, MIN_PREFIX_LENGTH));
    if (letters.length === MIN_PREFIX_LENGTH) return [hash, hash + 1];
    return [hash + (letters.length > MIN_PREFIX_LENGTH ? letters[3].codePointAt(0) & 1 : 0)];
  }

  const getShardNumbers = (layout, hashes) => [...new Set(hashes.map((hash) => hash % layout.shardCount))];

  /** Return each document's best score, and the term that gave it. `scoreTerm` returns 0 for a term that is no match. */
  async function scanShards(layout, hashes, scoreTerm) {
    const keyCount = layout.segmentCount * layout.ranks;
    const matches = { size: 0, scores: new Float32Array(keyCount), terms: [], termIndices: new Uint32Array(keyCount) };
    const paths = getShardNumbers(layout, hashes).flatMap((number) =>
      Array.from({ length: layout.segmentCount }, (_, segment) => `search/${segment}-${number}.js`));
    (await Promise.all(paths.map(loadData))).forEach((shard, index) => {
      for (const term of Object.keys(shard).filter(scoreTerm)) {
        const similarity = scoreTerm(term), postings = shard[term];
        for (let offset = 0; offset < postings.length; offset++) {
          const posting = postings.charCodeAt(offset) - layout.base;
          const key = Math.floor(posting / layout.levels) * layout.segmentCount + (index % layout.segmentCount);
          const score = Math.fround(similarity * WEIGHTS[posting % layout.levels]);
          if (!matches.scores[key]) matches.size++;
          if (score > matches.scores[key]) {
            matches.scores[key] = score;
            matches.termIndices[key] = matches.terms.length;
          }
        }
        matches.terms.push(term);
      }
    });
    return matches;
  }

  /** A three-letter word has many completions, so it gets them only if `isLast` or if it matches no term exactly. */
  async function findWord(layout, word, isLast, isExact) {
    const hashes = getShardHashes(word), length = [...word].length;
    if (isExact || length < MIN_PREFIX_LENGTH || (length === MIN_PREFIX_LENGTH && !isLast)) {
      const matches = await scanShards(layout, hashes.slice(0, 1), (term) => Number(term === word));
      if (isExact || matches.size || length < MIN_PREFIX_LENGTH) return matches;
    }
    return scanShards(layout, hashes, (term) =>
      (term === word ? 1 : term.startsWith(word) ? 0.3 + (0.4 * word.length) / term.length : 0));
  }

  /** Return the number of insertions, deletions, substitutions and transpositions between two strings. */
  function computeEditDistance(first, second) {
    const rows = [Array.from({ length: second.length + 1 }, (_, column) => column)];
    for (let row = 1; row <= first.length; row++) {
      rows.push([row]);
      for (let column = 1; column <= second.length; column++) {
        const isTransposed = row > 1 && column > 1 && first[row - 1] === second[column - 2] && first[row - 2] === second[column - 1];
        rows[row][column] = Math.min(
          rows[row - 1][column] + 1, rows[row][column - 1] + 1,
          rows[row - 1][column - 1] + (first[row - 1] !== second[column - 1]),
          isTransposed ? rows[row - 2][column - 2] + 1 : Infinity);
      }
    }
    return rows[first.length][second.length];
  }

  /** Return the term closest to the misspelt `word`, preferring a frequent one, or undefined if none is close. */
  async function findNearTerm(layout, word) {
    const letters = [...word], maxDistance = letters.length < 8 ? 1 : 2;
    const editPrefix = (getEdits) => [0, 1, 2].flatMap(getEdits).map((edited) => edited.slice(0, MIN_PREFIX_LENGTH).join(""));
    // An error in the first three letters changes the shard. The few prefixes without a new letter are tried first.
    const prefixGroups = [
      editPrefix((index) => [letters, letters.toSpliced(index, 1), letters.toSpliced(index, 2, letters[index + 1], letters[index])]),
      editPrefix((index) => [..."abcdefghijklmnopqrstuvwxyz"].flatMap((letter) => [0, 1].map((count) => letters.toSpliced(index, count, letter)))),
    ];
    const candidates = new Map();
    for (const prefixes of prefixGroups) {
      const numbers = getShardNumbers(layout, prefixes.flatMap(getShardHashes));
      if (numbers.length * layout.segmentCount > MAX_FUZZY_FILES && prefixes !== prefixGroups[0]) break;
      const paths = numbers.flatMap((number) => Array.from({ length: layout.segmentCount }, (_, segment) => `search/${segment}-${number}.js`));
      for (const shard of await Promise.all(paths.map(loadData))) {
        for (const term of Object.keys(shard)) {
          const distance = Math.abs(term.length - word.length) > maxDistance || term[0] === "=" ? Infinity : computeEditDistance(word, term);
          if (distance <= maxDistance) candidates.set(term, (candidates.get(term) ?? -1e9 * distance) + shard[term].length);
        }
      }
      if (candidates.size) break;
    }
    return [...candidates].sort((first, second) => second[1] - first[1])[0]?.[0];
  }

  /** Return the keys of the documents whose id is `query`. For a row that does not exist, return its entry's. */
  async function findId(layout, query) {
    const parsedId = parseId(query), rawId = query.trim().toLowerCase();
    for (const id of new Set([parsedId, parsedId?.split("#")[0], /^\S+[-.]\S+$/.test(rawId) && rawId].filter(Boolean))) {
      const { size, scores } = await scanShards(layout, [hashLetters([...`=${id}`])], (term) => Number(term === `=${id}`));
      if (size) return [...scores.keys()].filter((key) => scores[key]).sort((first, second) => scores[second] - scores[first]);
    }
    return [];
  }

  /** Return the documents that are in all of `matchLists`, best first. A rare word counts for more. */
  function rankDocuments(matchLists) {
    const [rarest] = matchLists.toSorted((first, second) => first.size - second.size), hits = [];
    const rarities = matchLists.map((matches) => Math.log(1 + matches.scores.length / 2 / matches.size));
    rarest?.scores.forEach((rarestScore, key) => {
      if (!rarestScore || !matchLists.every((matches) => matches.scores[key])) return;
      const score = matchLists.reduce((sum, matches, index) => sum + matches.scores[key] * rarities[index], 0);
      // The last word may be incomplete, which lowers its score.
      const isInTitle = matchLists.every((matches, index) => matches.scores[key] >= (index < matchLists.length - 1 ? MIN_TITLE_SCORE : 1));
      hits.push({ key, score, isInTitle, term: rarest.terms[rarest.termIndices[key]] });
    });
    return hits.sort((first, second) => second.score - first.score);
  }

  /** The results of one query. Phrases are matched against the documents' text, only as far as results are needed. */
  class SearchResults {
    constructor(layout, words, corrections) {
      Object.assign(this, { layout, words, corrections, hits: [], candidates: [], phrasePatterns: [] });
    }

    get isComplete() {
      return !this.candidates.length;
    }

    async loadChunkValue(type, { key }) {
      const { segmentCount, chunkSize } = this.layout, rank = Math.floor(key / segmentCount);
      return (await loadData(`search/${key % segmentCount}-${type}-${Math.floor(rank / chunkSize)}.js`))[rank % chunkSize];
    }

    /** Test candidates until there are more than `count` hits or none is left, or `isCancelled` returns true. */
    async matchPhrases(count, isCancelled) {
      const isExhaustive = this.candidates.length <= MAX_EXHAUSTIVE_CANDIDATES;
      while (!this.isComplete && (isExhaustive || this.hits.length <= count) && !isCancelled()) {
        const batch = this.candidates.splice(0, PHRASE_BATCH_SIZE);
        const texts = await Promise.all(batch.map((hit) => this.loadChunkValue("text", hit)));
        this.hits.push(...batch.filter((_, index) => this.phrasePatterns.every((pattern) => pattern.test(texts[index]))));
      }
    }

    /** Move the hits whose title has `terms` consecutively to the front. */
    async promoteTitleMatches(terms) {
      const candidates = this.hits.filter((hit) => hit.isInTitle).slice(0, RERANKED_COUNT), phrase = ` ${terms.join(" ")}`;
      const cards = await Promise.all(candidates.map((hit) => this.loadChunkValue("cards", hit)));
      const promoted = candidates.filter((_, index) => ` ${tokenizeText(cards[index][3]).join(" ")}`.includes(phrase));
      this.hits = [...new Set([...promoted, ...this.hits])];
    }
  }

  const compilePhrase = (terms) => new RegExp(`(?:^|[ |])${terms.join(" +").replaceAll(".", "\\.")}(?![^ |])`);

  /** Return the SearchResults for `query`, with at least `count` hits if there are that many. */
  async function searchDocuments(query, count, isCancelled) {
    const layout = await loadData("search/index.js"), terms = tokenizeText(query);
    const phrases = [...query.matchAll(PHRASE_PATTERN)].map((match) => tokenizeText(match[1])).filter((phrase) => phrase.length);
    const exactTerms = new Set(phrases.flat()), words = [...new Set(terms)].slice(0, MAX_TERMS), corrections = [];
    const [idKeys, ...matchLists] = await Promise.all([
      findId(layout, query),
      ...words.map((word, index) => findWord(layout, word, index === words.length - 1, exactTerms.has(word))),
    ]);
    for (const [index, word] of words.entries()) {
      if (matchLists[index].size || idKeys.length) continue;
      const isCorrectable = [...word].length >= MIN_FUZZY_LENGTH && !exactTerms.has(word) && !/\d/.test(word);
      const nearTerm = isCorrectable && !isCancelled() && (await findNearTerm(layout, word));
      if (!nearTerm) break;
      corrections.push([word, (words[index] = nearTerm)]);
      matchLists[index] = await findWord(layout, nearTerm, false, true);
    }
    const results = new SearchResults(layout, words, corrections);
    const rankedHits = rankDocuments(matchLists).filter((hit) => !idKeys.includes(hit.key));
    // Chinese and Japanese are indexed by character, so a word in them is a phrase.
    const cjkWords = (foldText(query).match(CJK_WORD_PATTERN) ?? []).map(tokenizeText);
    for (const requiredPhrases of cjkWords.length ? [[...phrases, ...cjkWords], phrases] : [phrases]) {
      results.phrasePatterns = requiredPhrases.filter((phrase) => phrase.length > 1).map(compilePhrase);
      results[results.phrasePatterns.length ? "candidates" : "hits"] = [...rankedHits];
      await results.matchPhrases(count, isCancelled);
      if (results.hits.length) break;
    }
    if (terms.length > 1 && !idKeys.length) await results.promoteTitleMatches(terms);
    results.hits.unshift(...idKeys.map((key) => ({ key })));
    return results;
  }

  return { searchDocuments, tokenizeText, isCompletion };
})();
