//! Assigns each node of a directed graph to a row, which is the first stage of the layout.

/// The row of each node in `0..=finish`, chosen so that every link leads down unless it closes a loop. A labelled link
/// gets a free row beneath its upper end, for the label.
pub(super) fn rows(
    start: usize,
    finish: usize,
    links: &[(usize, usize)],
    is_labelled: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let mut targets = vec![Vec::new(); finish + 1];
    links.iter().for_each(|(from, to)| targets[*from].push(*to));
    let (mut ranks, mut is_placed) = (vec![1; finish + 1], vec![false; finish + 1]);
    ranks[start] = 0;
    for node in sources_first(start, &targets) {
        is_placed[node] = true;
        targets[node].iter().filter(|to| !is_placed[**to]).for_each(|to| ranks[*to] = ranks[*to].max(ranks[node] + 1));
    }
    ranks[finish] = 1 + ranks[..finish].iter().max().unwrap_or(&0);

    let mut steps = vec![1; ranks[finish] + 1];
    for (_, (from, to)) in links.iter().enumerate().filter(|(index, (from, to))| from != to && is_labelled(*index)) {
        steps[ranks[*from].min(ranks[*to])] = 2;
    }
    let rows: Vec<usize> = steps.iter().scan(0, |row, step| Some(std::mem::replace(row, *row + step))).collect();
    ranks.into_iter().map(|rank| rows[rank]).collect()
}

/// The nodes in reverse post-order of a depth-first search: a topological order, if links that close loops are ignored.
fn sources_first(start: usize, targets: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; targets.len()]);
    for root in [start].into_iter().chain(0..targets.len()) {
        let mut location =
            Vec::from_iter((!std::mem::replace(&mut is_seen[root], true)).then(|| (root, targets[root].iter())));
        while let Some((node, rest)) = location.last_mut() {
            match rest.find(|next| !std::mem::replace(&mut is_seen[**next], true)) {
                Some(&next) => location.push((next, targets[next].iter())),
                None => {
                    order.push(*node);
                    location.pop();
                }
            }
        }
    }
    order.reverse();
    order
}
